#pragma once

#include <mutex>

#include "common/base/clock.hpp"
#include "ptx/ptx.hpp"

namespace ptx::sender {

/// Decides whether chunks are coded. Bytes count for more than time, so they are, unless the link is faster than a
/// gigabit, coding saves less than a third, and it takes more time than it saves the link. No I/O. Thread-safe.
class CompressionGovernor {
 public:
  /// One chunk that was handed to the link.
  struct Sent {
    std::size_t bytes = 0;
    std::size_t coded_bytes = 0;
    bool was_admitted = false;
    Duration coding{};
    Duration sending{};
  };

  explicit CompressionGovernor(Compression mode) : mode_(mode) {}

  /// Whether to code the next chunk.
  [[nodiscard]] bool admit() const;
  void record(Instant now, const Sent& sent);

 private:
  const Compression mode_;
  mutable std::mutex mutex_;
  Instant recorded_at_;
  double bytes_ahead_ = 0;    ///< Of a gigabit link that was given the same bytes.
  double saved_share_ = 0;    ///< Of the last chunk that was coded.
  double spare_seconds_ = 0;  ///< What coding has saved, less what it has taken.
};

}  // namespace ptx::sender
