#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <mutex>

#include "common/base/clock.hpp"

namespace ptx::sender {

/// What a sender has learned from its replies, mostly of a proxy in front of the relay. No I/O. Thread-safe.
class ReplyLimits {
 public:
  /// The limit is tested again after this long, in case it has been lifted.
  static constexpr Duration kLifetime = 10min;

  [[nodiscard]] std::uint64_t most_bytes(Instant now) const {
    const std::lock_guard lock(mutex_);
    return now < expires_at_ ? most_bytes_ : UINT64_MAX;
  }

  /// A proxy does not say what its limit is, but most are a power of two.
  void note_too_large(std::uint64_t bytes, Instant now) {
    const std::lock_guard lock(mutex_);
    most_bytes_ = std::min(now < expires_at_ ? most_bytes_ : UINT64_MAX, std::bit_floor(bytes - 1));
    expires_at_ = now + kLifetime;
  }

  /// Whether the last long reply was held back until its end.
  std::atomic<bool> buffers = false;
  /// Whether a receiver has taken a listing, and has asked for no data since.
  std::atomic<bool> has_new_receiver = false;

 private:
  mutable std::mutex mutex_;
  std::uint64_t most_bytes_ = 0;
  Instant expires_at_;
};

}  // namespace ptx::sender
