#include "sender/piping/compression_governor.hpp"

#include <algorithm>
#include <utility>

#include "common/base/bytes.hpp"

namespace ptx::sender {
namespace {

constexpr double kGigabit = 125e6;
/// Filling the buffers on the way takes no waiting, and must not pass for a fast link.
constexpr double kBufferedBytes = 32 * kMiB;
/// To leave such data uncoded by mistake would cost too much.
constexpr double kLargeSavedShare = 1.0 / 3;
/// Keeps a few chunks coded after one that did not shrink, since the next may.
constexpr double kLeastSavedShare = 1.0 / 16;
/// Neither a saving nor a debt outlasts a change in the link or the data for long.
constexpr double kMostSeconds = 0.05;

}  // namespace

bool CompressionGovernor::admit() const {
  if (mode_ != Compression::automatic) return mode_ == Compression::always;
  const std::lock_guard lock(mutex_);
  return bytes_ahead_ < kBufferedBytes || saved_share_ > kLargeSavedShare || spare_seconds_ >= 0;
}

void CompressionGovernor::record(Instant now, const Sent& sent) {
  const std::lock_guard lock(mutex_);
  const auto coded_bytes = static_cast<double>(sent.coded_bytes);
  const auto bytes = static_cast<double>(sent.bytes);
  const double drained = kGigabit * to_seconds(now - std::exchange(recorded_at_, now));
  bytes_ahead_ = std::clamp(bytes_ahead_ + coded_bytes - drained, 0.0, 2 * kBufferedBytes);

  // A chunk that was not coded earns what it would have saved, so that coding returns when the link slows down.
  if (sent.was_admitted) saved_share_ = std::max(1 - coded_bytes / bytes, kLeastSavedShare);
  const double saved_seconds = to_seconds(sent.sending) * saved_share_ * bytes / coded_bytes;
  spare_seconds_ = std::clamp(spare_seconds_ + saved_seconds - to_seconds(sent.coding), -kMostSeconds, kMostSeconds);
}

}  // namespace ptx::sender
