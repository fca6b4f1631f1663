#pragma once

#include <mutex>
#include <optional>

#include "common/base/clock.hpp"
#include "ptx/ptx.hpp"

namespace ptx::sender {

/// Decides whether chunks are coded. They are for as long as that surely saves time. Otherwise it tries each way for a
/// moment, keeps the one that carries more of the files a second, and tries the other again at growing intervals.
/// Thread-safe.
class CompressionGovernor {
 public:
  /// One chunk that was handed to the link.
  struct Sent {
    std::uint64_t bytes = 0;
    std::uint64_t coded_bytes = 0;
    Duration coding{};
  };

  explicit CompressionGovernor(Compression mode) : mode_(mode) {}

  /// Whether to code the next chunk.
  [[nodiscard]] bool admit() const;
  void record(Instant now, const Sent& sent);

 private:
  /// What happened over a moment.
  struct Window {
    double seconds = 0;
    double bytes = 0;
    double coded_bytes = 0;
    double coding_seconds = 0;

    [[nodiscard]] double rate() const { return bytes / seconds; }
    void add(const Window& other, double weight_of_earlier);
  };

  void conclude(const Window& window);
  void judge_trial(const Window& window);

  const Compression mode_;
  mutable std::mutex mutex_;
  bool prefers_coding_ = true;
  bool in_trial_ = false;  ///< Of the way that is not preferred.
  std::optional<Instant> window_began_;
  Window window_;
  Window usual_;               ///< The last few windows of the preferred way.
  double seconds_a_byte_ = 0;  ///< What coding costs.
  double busy_bytes_ = 0;      ///< What the link has taken since coding last had time to spare.
  unsigned windows_since_trial_ = 0;
  unsigned windows_between_trials_ = 1;
};

}  // namespace ptx::sender
