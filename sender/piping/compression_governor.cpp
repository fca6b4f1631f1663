#include "sender/piping/compression_governor.hpp"

#include <algorithm>
#include <utility>

#include "common/base/bytes.hpp"

namespace ptx::sender {
namespace {

constexpr Duration kWindow = 100ms;

/// The load is the share of one core that coding takes, or would take. Below this it cannot hold a transfer up.
constexpr double kIdleLoad = 0.05;
/// The receiver's decoding adds to that.
constexpr double kBothEnds = 1.5;
/// Filling the buffers on the way takes no waiting, and must not pass for a fast link.
constexpr double kBufferedBytes = 32 * kMiB;
/// Where the two are about as fast, fewer bytes are better.
constexpr double kWorthwhileGain = 1.05;
/// A trial that lost by more than this was not decided by chance.
constexpr double kClearLoss = 1.5;
constexpr unsigned kRarestTrials = 200;

}  // namespace

void CompressionGovernor::Window::add(const Window& other, double weight_of_earlier) {
  seconds = seconds * weight_of_earlier + other.seconds;
  bytes = bytes * weight_of_earlier + other.bytes;
  coded_bytes = coded_bytes * weight_of_earlier + other.coded_bytes;
  coding_seconds = coding_seconds * weight_of_earlier + other.coding_seconds;
}

bool CompressionGovernor::admit() const {
  if (mode_ != Compression::automatic) return mode_ == Compression::always;
  const std::lock_guard lock(mutex_);
  return prefers_coding_ != in_trial_;
}

void CompressionGovernor::record(Instant now, const Sent& sent) {
  const std::lock_guard lock(mutex_);
  const Duration elapsed = now - window_began_.value_or(now);
  if (!window_began_) window_began_ = now;
  window_.add({0, static_cast<double>(sent.bytes), static_cast<double>(sent.coded_bytes), to_seconds(sent.coding)}, 1);
  if (elapsed < kWindow) return;
  window_.seconds = to_seconds(elapsed);
  window_began_ = now;
  conclude(std::exchange(window_, {}));
}

void CompressionGovernor::conclude(const Window& window) {
  if (prefers_coding_ != in_trial_) seconds_a_byte_ = window.coding_seconds / window.bytes;
  if (in_trial_) return judge_trial(window);
  usual_.add(window, 0.5);
  const double load = seconds_a_byte_ * window.rate();
  // Every other cost grows with the bytes on the link, so coding can lose only if its load is more than it saves.
  const bool may_lose = load > kIdleLoad && kBothEnds * load > 1 - window.coded_bytes / window.bytes;
  busy_bytes_ = may_lose ? busy_bytes_ + window.coded_bytes : 0;
  ++windows_since_trial_;
  if (!prefers_coding_ && seconds_a_byte_ * usual_.rate() < kIdleLoad) {
    prefers_coding_ = true;
    windows_between_trials_ = 1;
    usual_ = {};
    return;
  }
  in_trial_ = windows_since_trial_ >= windows_between_trials_ && (!prefers_coding_ || busy_bytes_ >= kBufferedBytes);
}

void CompressionGovernor::judge_trial(const Window& window) {
  const double gain = window.rate() / usual_.rate();
  in_trial_ = false;
  windows_since_trial_ = 0;
  if (gain > (prefers_coding_ ? kWorthwhileGain : 1 / kWorthwhileGain)) {
    prefers_coding_ = !prefers_coding_;
    windows_between_trials_ = 4;
    usual_ = window;
  } else {
    windows_between_trials_ = std::min(windows_between_trials_ * (gain * kClearLoss < 1 ? 8 : 3), kRarestTrials);
  }
}

}  // namespace ptx::sender
