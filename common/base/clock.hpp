#pragma once

#include <chrono>

#include "common/base/stop.hpp"

namespace ptx {

using namespace std::chrono_literals;
using Duration = std::chrono::steady_clock::duration;
using Instant = std::chrono::steady_clock::time_point;

inline double to_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }
inline Duration from_seconds(double seconds) {
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds));
}

/// The time in nanoseconds on the clock that dates files.
inline std::int64_t file_time_now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// The source of time, which tests replace so that they never sleep. Thread-safe.
class Clock {
 public:
  virtual ~Clock() = default;
  [[nodiscard]] virtual Instant now() const = 0;
  /// Throws ErrorKind::cancelled as soon as `stop` is requested.
  virtual void sleep(Duration duration, const Stop& stop) = 0;
};

class RealClock final : public Clock {
 public:
  [[nodiscard]] Instant now() const override { return std::chrono::steady_clock::now(); }
  void sleep(Duration duration, const Stop& stop) override {
    if (duration > Duration::zero()) stop.wait_for(duration);
    stop.check();
  }
};

}  // namespace ptx
