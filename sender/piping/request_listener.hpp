#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "common/piping/relay.hpp"

namespace ptx::sender {

/// Keeps a GET waiting at each of a code's doors, whatever the link and the relay do. Thread-safe.
class RequestListener {
 public:
  /// `admit` gets each authentic request but pings, and must not block.
  RequestListener(piping::Relay& relay, const RunId& run, std::function<void(wire::Request)> admit);

  /// Tends one door until `stop`. Throws ErrorKind::remote if an earlier sender is using the code.
  [[noreturn]] void keep(unsigned door, std::shared_ptr<http::Client> client, const Stop& stop);

 private:
  bool listen(http::Client& client, const std::string& url, Duration idle_limit, std::optional<wire::Request>& request);
  void answer(http::Client& client, const std::string& url);
  [[nodiscard]] http::Request ping(const std::string& url);
  void hear(const wire::Ping& other);

  piping::Relay& relay_;
  Session& session_;
  std::function<void(wire::Request)> admit_;
  std::mutex mutex_;
  wire::Ping own_;
};

}  // namespace ptx::sender
