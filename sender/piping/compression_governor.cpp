#include "sender/piping/compression_governor.hpp"

#include <algorithm>

namespace ptx::sender {

bool CompressionGovernor::admit() {
  if (mode_ != Compression::automatic) return mode_ == Compression::always;
  const std::lock_guard lock(mutex_);
  credit_ += share_;
  if (credit_ < 1) return false;
  credit_ -= 1;
  return true;
}

void CompressionGovernor::record(Duration coding, Duration sending) {
  constexpr Duration kWindow = 400ms;
  // Filling the buffers on the way takes no waiting, and must not pass for a fast link.
  constexpr unsigned kWindowsBeforeEasing = 4;
  constexpr double kSmallestShare = 1.0 / 16;
  const std::lock_guard lock(mutex_);
  coding_ += coding;
  sending_ += sending;
  if (coding_ + sending_ < kWindow) return;
  busy_windows_ = coding_ > sending_ ? busy_windows_ + 1 : 0;
  if (busy_windows_ >= kWindowsBeforeEasing) {
    share_ = std::max(share_ / 2, kSmallestShare);
  } else if (coding_ * 20 < sending_) {
    share_ = 1;
  } else if (coding_ * 3 < sending_) {
    share_ = std::min(share_ * 2, 1.0);
  }
  coding_ = sending_ = {};
}

}  // namespace ptx::sender
