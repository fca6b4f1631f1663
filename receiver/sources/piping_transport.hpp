#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "common/piping/relay.hpp"
#include "receiver/sources/transport.hpp"

namespace ptx::receiver {

/// Requests through a Piping Server. Lines take turns at one of the sender's doors, and all move to the other when an
/// attempt yields nothing. If the very first fails, it probes the relay.
class PipingTransport final : public Transport {
 public:
  explicit PipingTransport(piping::Relay& relay) : relay_(relay), replies_(relay.session().stall_timeout()) {}

  std::unique_ptr<Line> open(const Stop& stop) override;

 private:
  class PipingLine;
  class Turn;

  piping::Relay& relay_;
  Patience replies_;  ///< With the sender, from when the relay has passed a request on.
  std::mutex mutex_;
  std::condition_variable door_freed_;
  bool door_in_use_ = false;
  std::atomic<unsigned> door_ = 0;
  std::atomic<bool> is_known_relay_ = false;
};

}  // namespace ptx::receiver
