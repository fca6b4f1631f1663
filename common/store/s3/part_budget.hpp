#pragma once

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "common/base/bytes.hpp"
#include "common/base/clock.hpp"

namespace ptx::store::s3 {

/// Limits the bytes of all the parts that are under way. They take memory, and a cut loses every one. Thread-safe.
class PartBudget {
 public:
  /// Waits for room, and keeps it for as long as it lasts. One part always has room, however large.
  class Share {
   public:
    Share(PartBudget& budget, std::uint64_t size, const Stop& stop) : budget_(budget), size_(size) {
      const Stop::Waker waker(stop, [&] { budget.change([] {}); });
      std::unique_lock lock(budget.mutex_);
      budget.changed_.wait(
          lock, [&] { return stop.requested() || budget.used_ == 0 || budget.used_ + size <= budget.limit(); });
      stop.check();
      budget.used_ += size;
    }
    ~Share() {
      budget_.change([this] {
        budget_.used_ -= size_;
        budget_.since_cut_ += size_;
      });
    }
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;

   private:
    PartBudget& budget_;
    std::uint64_t size_;
  };

  void note_cut() {
    change([this] { since_cut_ = 0; });
  }

 private:
  /// A small part of what has got through since the last cut.
  [[nodiscard]] std::uint64_t limit() const { return std::clamp(since_cut_ / 8, 10 * kMiB, 40 * kMiB); }

  template <typename Change>
  void change(Change apply) {
    const std::lock_guard lock(mutex_);
    apply();
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t used_ = 0;
  std::uint64_t since_cut_ = kGiB;
};

}  // namespace ptx::store::s3
