#pragma once

#include <cstdint>

#include "common/base/clock.hpp"

namespace ptx::receiver {

/// Chooses how many lanes to run, by trial. More lanes beat a limit on each connection, but a cut loses part of a chunk
/// on every lane, so it keeps the fewest that give the rate. No I/O.
class Pacer {
 public:
  static constexpr unsigned kFirstLanes = 4;
  static constexpr unsigned kMostLanes = 8;

  /// `fixed_lanes` of 0 adapts.
  Pacer(unsigned fixed_lanes, std::uint32_t chunk_size);

  [[nodiscard]] unsigned lanes() const { return lanes_; }
  [[nodiscard]] unsigned most_lanes() const { return adaptive_ ? kMostLanes : lanes_; }

  /// Call several times a second, with all the bytes moved so far and the lanes that have a request under way.
  void observe(Instant now, std::uint64_t moved, unsigned busy_lanes);

 private:
  void conclude(Instant now, double rate);

  const bool adaptive_;
  const double chunk_size_;
  unsigned lanes_;

  // One measurement counts only the intervals in which just the chosen lanes were busy.
  Instant last_at_;
  std::uint64_t last_moved_ = 0;
  bool last_was_full_ = false;
  Duration measured_for_{};
  std::uint64_t measured_bytes_ = 0;

  /// Set during a trial: what it is being compared with.
  unsigned lanes_before_ = 0;
  double rate_before_ = 0;
  Instant next_trial_at_;
  Duration between_trials_ = 4s;
};

/// Sizes one lane's requests to last about 15 s each: long enough to hide the round trip, and short enough to follow a
/// link that changes.
class RequestSizer {
 public:
  static constexpr std::uint64_t kSmallest = std::uint64_t{512} * 1024;
  static constexpr std::uint64_t kFirst = 3 * kSmallest;
  static constexpr std::uint64_t kLargest = std::uint64_t{64} * 1024 * 1024;

  /// Near the end, what is left is shared out so that the lanes finish together.
  [[nodiscard]] std::uint64_t budget(std::uint64_t bytes_to_fetch, unsigned lanes) const;
  void record(std::uint64_t bytes, Duration took);

 private:
  std::uint64_t size_ = kFirst;
};

}  // namespace ptx::receiver
