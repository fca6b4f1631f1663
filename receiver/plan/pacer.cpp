#include "receiver/plan/pacer.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace ptx::receiver {
namespace {

/// More lanes must be this much faster to be worth having.
constexpr double kWorthwhileGain = 1.3;
/// A lane that takes longer than this over a chunk risks much at a cut.
constexpr double kSlowChunkSeconds = 4;
constexpr Duration kLongestBetweenTrials = 2min;
constexpr double kRequestSeconds = 15;
/// Until it is measured. Too high a guess costs little, since nothing is lost with a reply but its last chunk.
constexpr double kGuessedRate = 8e6;
/// How long a reply may take to flow: the request itself, a new connection, and the relay's word to the sender.
constexpr std::uint64_t kTurnaroundsToFlow = 3;

}  // namespace

Pacer::Pacer(unsigned fixed_lanes, std::uint32_t chunk_size)
    : adaptive_(fixed_lanes == 0), chunk_size_(chunk_size), lanes_(adaptive_ ? kFirstLanes : fixed_lanes) {}

bool Pacer::admits(unsigned busy_lanes, bool link_runs_dry) const {
  return busy_lanes < (link_runs_dry && !eased_ ? most_lanes() : lanes_);
}

void Pacer::ease_off(Instant now) {
  if (!adaptive_) return;
  lanes_ = std::max(1U, lanes_ / 2);
  lanes_before_ = 0;
  eased_ = true;
  next_trial_at_ = now + 30s;
}

void Pacer::observe(Instant now, std::uint64_t moved, unsigned busy_lanes) {
  const bool full = busy_lanes == lanes_;
  if (adaptive_ && full && last_was_full_ && (moved != last_moved_ || measured_bytes_ != 0)) {
    measured_for_ += now - last_at_;
    measured_bytes_ += moved - last_moved_;
  }
  last_at_ = now;
  last_moved_ = moved;
  last_was_full_ = full;
  if (measured_for_ < 1s || static_cast<double>(measured_bytes_) < chunk_size_) return;
  const double rate = static_cast<double>(std::exchange(measured_bytes_, 0)) / to_seconds(measured_for_);
  measured_for_ = {};
  conclude(now, rate);
}

void Pacer::conclude(Instant now, double rate) {
  if (lanes_before_ != 0) {
    const bool better =
        lanes_ > lanes_before_ ? rate > rate_before_ * kWorthwhileGain : rate * kWorthwhileGain > rate_before_;
    if (!better) lanes_ = lanes_before_;
    // A trial of fewer lanes costs time while the others drain, so a gain from more is trusted for long.
    const bool grew = lanes_ > std::exchange(lanes_before_, 0);
    between_trials_ =
        grew && lanes_ == kMostLanes ? kLongestBetweenTrials : std::min(2 * between_trials_, kLongestBetweenTrials);
    next_trial_at_ = now + between_trials_;
    return;
  }
  if (now < next_trial_at_) return;
  eased_ = false;

  const double comfortable = rate * kSlowChunkSeconds / chunk_size_;
  unsigned trial = kFirstLanes;
  if (lanes_ > 1 && comfortable < lanes_) {
    trial = std::max(1U, static_cast<unsigned>(comfortable));
  } else if (lanes_ < kMostLanes) {
    trial = std::min(2 * lanes_, kMostLanes);
  }
  lanes_before_ = std::exchange(lanes_, trial);
  rate_before_ = rate;
}

void RequestSizer::note_turnaround(Duration turnaround) {
  constexpr std::size_t kRemembered = 4;
  if (turnarounds_.size() == kRemembered) turnarounds_.pop_front();
  turnarounds_.push_back(turnaround);
}

void RequestSizer::observe(Instant now, std::uint64_t arrived, bool arriving) {
  constexpr double kMemorySeconds = 10;
  if (!observed_at_) arrived_ = arrived;
  const double seconds = to_seconds(now - std::exchange(observed_at_, now).value_or(now));
  const std::uint64_t bytes = arrived - std::min(arrived, arrived_);
  arrived_ += bytes;
  if (!std::exchange(was_arriving_, arriving) && bytes == 0) return;
  const double decay = std::exp(-seconds / kMemorySeconds);
  recent_bytes_ = recent_bytes_ * decay + static_cast<double>(bytes);
  recent_seconds_ = recent_seconds_ * decay + seconds;
  is_measured_ = is_measured_ || recent_seconds_ >= 1 || recent_bytes_ >= kGuessedRate;
}

/// The least is taken, since the others include waits for a connection, a disk or another lane.
Duration RequestSizer::turnaround() const {
  return turnarounds_.empty() ? round_trip_
                              : std::max(round_trip_, *std::min_element(turnarounds_.begin(), turnarounds_.end()));
}

double RequestSizer::rate() const {
  return is_measured_ ? recent_bytes_ / std::max(recent_seconds_, 1e-3) : kGuessedRate;
}

std::uint64_t RequestSizer::bytes_in_turnaround() const {
  return static_cast<std::uint64_t>(rate() * to_seconds(turnaround()));
}

std::uint64_t RequestSizer::budget(std::uint64_t bytes_to_fetch, unsigned lanes) const {
  const std::uint64_t usual =
      is_measured_ ? static_cast<std::uint64_t>(rate() * kRequestSeconds / lanes) : 3 * kSmallest;
  const std::uint64_t size = std::clamp(std::max(usual, 4 * bytes_in_turnaround()), kSmallest, kLargest);
  const std::uint64_t least_share = std::max(size / 32, kTurnaroundsToFlow * bytes_in_turnaround());
  return std::min(size, std::max(bytes_to_fetch / std::max(lanes, Pacer::kMostLanes), least_share));
}

bool RequestSizer::runs_dry(std::uint64_t bytes_asked) const {
  return bytes_asked < kTurnaroundsToFlow * bytes_in_turnaround();
}

}  // namespace ptx::receiver
