#pragma once

#include <algorithm>

#include "common/base/clock.hpp"

namespace ptx::http {

/// Spaces out the requests to a server that has said it is too busy. No I/O.
class Throttle {
 public:
  static constexpr Duration kLongestGap = 2s;
  static constexpr Duration kLongestRetryAfter = 15min;

  /// How much longer a request must wait. If that is zero, the request counts as started.
  Duration try_to_start(Instant now) {
    if (now < next_start_) return next_start_ - now;
    next_start_ = now + gap_;
    return Duration::zero();
  }

  void note_refusal(Instant now, Duration retry_after) {
    gap_ = std::clamp<Duration>(2 * gap_, 50ms, kLongestGap);
    next_start_ = std::max(next_start_, now + std::clamp(retry_after, gap_, kLongestRetryAfter));
  }

  void note_answer() { gap_ = gap_ < 5ms ? Duration::zero() : gap_ * 85 / 100; }

  [[nodiscard]] bool is_active() const { return gap_ != Duration::zero(); }

 private:
  Duration gap_{};
  Instant next_start_;
};

}  // namespace ptx::http
