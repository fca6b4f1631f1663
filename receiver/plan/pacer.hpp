#pragma once

#include <cstdint>
#include <deque>
#include <optional>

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

  /// Whether one more request may start. `link_runs_dry` is RequestSizer::runs_dry(), and allows one over the number.
  [[nodiscard]] bool admits(unsigned busy_lanes, bool link_runs_dry) const;
  /// Halves the lanes, for a server that says it is too busy.
  void ease_off(Instant now);

  /// Call several times a second, with all the bytes moved so far and the lanes whose reply is arriving.
  void observe(Instant now, std::uint64_t moved, unsigned busy_lanes);

 private:
  void conclude(Instant now, double rate);

  const bool adaptive_;
  const double chunk_size_;
  unsigned lanes_;
  bool eased_ = false;  ///< Until the next trial.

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

/// Sizes requests from the link's rate and from the *turnaround*: the time from a request to its first byte. They last
/// about 15 s, which is short enough to follow a link that changes, or else long enough to hide the turnaround. No I/O.
class RequestSizer {
 public:
  static constexpr std::uint64_t kSmallest = std::uint64_t{512} * 1024;
  static constexpr std::uint64_t kLargest = std::uint64_t{64} * 1024 * 1024;

  /// No turnaround is shorter than the `round_trip` to the server.
  explicit RequestSizer(Duration round_trip) : round_trip_(round_trip) {}

  void note_turnaround(Duration turnaround);
  /// Call several times a second, with all the file bytes that have arrived, and whether a reply is arriving.
  void observe(Instant now, std::uint64_t arrived, bool arriving);

  /// Near the end, what is left is shared out so that the lanes finish together.
  [[nodiscard]] std::uint64_t budget(std::uint64_t bytes_to_fetch, unsigned lanes) const;
  /// Whether the link would fall idle before the reply to a new request could begin, if `bytes_asked` are yet to come.
  [[nodiscard]] bool runs_dry(std::uint64_t bytes_asked) const;
  /// Whether requests are large on a guess, so that one at a time will do.
  [[nodiscard]] bool is_guessing() const { return !is_measured_ && is_far(); }
  /// How long to let chunks gather for a request that would otherwise be small.
  [[nodiscard]] Duration time_to_gather() const { return is_far() ? turnaround() / 2 : Duration::zero(); }

 private:
  [[nodiscard]] bool is_far() const { return turnaround() > 100ms; }
  [[nodiscard]] Duration turnaround() const;
  [[nodiscard]] double rate() const;
  /// What the link could carry in one turnaround.
  [[nodiscard]] std::uint64_t bytes_in_turnaround() const;

  const Duration round_trip_;
  std::deque<Duration> turnarounds_;
  std::optional<Instant> observed_at_;
  std::uint64_t arrived_ = 0;
  bool was_arriving_ = false;
  double recent_bytes_ = 0;
  double recent_seconds_ = 0;
  bool is_measured_ = false;
};

}  // namespace ptx::receiver
