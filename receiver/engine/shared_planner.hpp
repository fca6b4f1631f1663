#pragma once

#include <condition_variable>
#include <mutex>

#include "common/base/stop.hpp"
#include "receiver/plan/planner.hpp"

namespace ptx::receiver {

/// The planner, shared by a round's threads. Do no I/O inside these calls.
class SharedPlanner {
 public:
  SharedPlanner(const Listing& listing, Planner::Limits limits, const Stop& stop)
      : planner_(listing, limits), stop_(stop), waker_(stop, [this] { wake(); }) {}

  /// Runs `action` on the planner, and wakes idle threads if it queued anything.
  template <typename Action>
  auto with(Action action) {
    const std::lock_guard lock(mutex_);
    const WakeOnQueueing wake_on_exit{*this, planner_.queueings()};
    return action(planner_);
  }

  /// Blocks until `take` returns true, having taken some work. Throws ErrorKind::cancelled when the round stops.
  template <typename Take>
  void await(Take take) {
    std::unique_lock lock(mutex_);
    for (;;) {
      stop_.check();
      const std::uint64_t queueings = planner_.queueings();
      const bool taken = take(planner_);
      // Taking work may open the hash window, or send a chunk to another queue.
      if (taken || planner_.queueings() != queueings) changed_.notify_all();
      if (taken) return;
      changed_.wait(lock);
    }
  }

  void wake() {
    const std::lock_guard lock(mutex_);
    changed_.notify_all();
  }

 private:
  struct WakeOnQueueing {
    ~WakeOnQueueing() {
      if (shared.planner_.queueings() != before) shared.changed_.notify_all();
    }
    SharedPlanner& shared;
    std::uint64_t before;
  };

  std::mutex mutex_;
  std::condition_variable changed_;
  Planner planner_;
  const Stop& stop_;
  Stop::Waker waker_;
};

}  // namespace ptx::receiver
