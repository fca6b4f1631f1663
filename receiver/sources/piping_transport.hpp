#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>

#include "common/piping/relay.hpp"
#include "receiver/sources/transport.hpp"

namespace ptx::receiver {

/// Requests through a Piping Server. Lines knock at the sender's doors by turns. Once an attempt has
/// yielded nothing, they keep to one door until that fails too. If the very first attempt fails, it probes the relay.
class PipingTransport final : public Transport {
 public:
  explicit PipingTransport(piping::Relay& relay) : relay_(relay), replies_(relay.session().stall_timeout()) {}

  std::unique_ptr<Line> open(const Stop& stop) override;

 private:
  class PipingLine;
  class Turn;

  void avoid(unsigned door);

  piping::Relay& relay_;
  Patience replies_;  ///< With the sender, from when the relay has passed a request on.
  std::mutex mutex_;
  std::condition_variable door_freed_;
  std::array<bool, piping::kDoors> door_in_use_{};
  unsigned door_ = 0;  ///< For the next request.
  bool both_doors_work_ = true;
  std::atomic<bool> is_known_relay_ = false;
};

}  // namespace ptx::receiver
