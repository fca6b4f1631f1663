#include "receiver/plan/pacer.hpp"

#include <algorithm>
#include <utility>

namespace ptx::receiver {
namespace {

/// More lanes must be this much faster to be worth having.
constexpr double kWorthwhileGain = 1.3;
/// A lane that takes longer than this over a chunk risks much at a cut.
constexpr double kSlowChunkSeconds = 4;
constexpr Duration kLongestBetweenTrials = 2min;
constexpr std::uint64_t kRequestSeconds = 15;

}  // namespace

Pacer::Pacer(unsigned fixed_lanes, std::uint32_t chunk_size)
    : adaptive_(fixed_lanes == 0), chunk_size_(chunk_size), lanes_(adaptive_ ? kFirstLanes : fixed_lanes) {}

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

std::uint64_t RequestSizer::budget(std::uint64_t bytes_to_fetch, unsigned lanes) const {
  return std::min(size_, std::max(bytes_to_fetch / lanes, size_ / kRequestSeconds / 2));
}

void RequestSizer::record(std::uint64_t bytes, Duration took) {
  const double seconds = std::max(to_seconds(took), 1e-3);
  const auto fitting = static_cast<std::uint64_t>(static_cast<double>(bytes * kRequestSeconds) / seconds);
  // A request that was small or cut short says little about the rate, so the size moves within bounds.
  size_ = std::clamp(std::clamp(fitting, size_ / 2, size_ * 32), kSmallest, kLargest);
}

}  // namespace ptx::receiver
