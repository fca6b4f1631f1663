#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "relay/exchange.hpp"
#include "relay/limits.hpp"
#include "relay/pipe.hpp"

namespace ptx::relay {

/// Piping Server's protocol, apart from any socket: answers a request, or joins it to the pipe on its path.
/// It must outlive the exchanges that it is given.
class PathTable {
 public:
  PathTable(const Limits& limits, bool tls, Notify on_notice);

  void serve(Exchange& exchange);
  /// Enforces the time limits.
  void tick(Duration elapsed);

  [[nodiscard]] std::size_t paths_in_use() const { return pipes_.size(); }

 private:
  /// A second sender, kept waiting for a moment while the first is probed.
  struct Challenger final : Exchange::Observer {
    void on_gone(Exchange& /*gone*/) override { exchange = nullptr; }

    Exchange* exchange = nullptr;
    Duration waited{};
  };

  void join(Exchange& exchange);
  bool challenge(Exchange& exchange);

  const Limits limits_;
  const bool tls_;
  const Notify on_notice_;
  std::map<std::string, std::shared_ptr<Pipe>> pipes_;  // Clients choose the keys, so a hash table could be flooded.
  std::vector<std::shared_ptr<Challenger>> challengers_;
};

}  // namespace ptx::relay
