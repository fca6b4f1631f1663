#pragma once

#include <algorithm>
#include <atomic>
#include <mutex>

#include "common/base/bytes.hpp"
#include "common/base/clock.hpp"

namespace ptx::store::google {

/// Every piece of a resumable upload but the last must be a multiple of this.
inline constexpr std::uint64_t kGranule = 256 * kKiB;

/// Chooses how much to risk in one request, for all the uploads to one server. Thread-safe.
///
/// Each request costs a round trip, and a server may forget all of one that is cut. So the pieces that are under way
/// are together a share of what has been stored: a quarter, and far less once a cut has shown that the server forgets.
/// Each such cut halves the credit of what went before.
class PieceSizer {
 public:
  /// Counts an upload as under way for as long as it lasts.
  class UnderWay {
   public:
    explicit UnderWay(PieceSizer& sizer) : sizer_(sizer) { ++sizer_.uploads_; }
    ~UnderWay() { --sizer_.uploads_; }
    UnderWay(const UnderWay&) = delete;
    UnderWay& operator=(const UnderWay&) = delete;

   private:
    PieceSizer& sizer_;
  };

  /// For an upload that is UnderWay.
  [[nodiscard]] std::uint64_t size(Duration round_trip) const {
    // The further the server, the more it costs to start small.
    const auto milliseconds = static_cast<std::uint64_t>(round_trip / 1ms);
    const std::uint64_t first = std::clamp(milliseconds * 400 * kKiB, 8 * kMiB, 64 * kMiB);
    const std::lock_guard lock(mutex_);
    const std::uint64_t together = forgets_ ? credit_ / kCautiousShare : std::max(first, credit_ / 4);
    return std::clamp(together / uploads_ / kGranule * kGranule, kGranule, kLargest);
  }

  void note_stored(std::uint64_t bytes) {
    const std::lock_guard lock(mutex_);
    credit_ = std::min(credit_ + bytes, kCautiousShare * kLargest);
  }

  /// A request of an upload that has a Place was cut. The server `kept` some of its bytes, and `lost` the rest.
  void note_cut(std::uint64_t kept, std::uint64_t lost) {
    if (lost <= std::max(kept, kGranule)) return;
    const std::lock_guard lock(mutex_);
    forgets_ = true;
    credit_ -= credit_ / (2 * uploads_);  // Every upload reports the same cut.
  }

 private:
  static constexpr std::uint64_t kLargest = 256 * kMiB;
  static constexpr std::uint64_t kCautiousShare = 24;

  std::atomic<std::uint64_t> uploads_ = 0;
  mutable std::mutex mutex_;
  std::uint64_t credit_ = 0;
  bool forgets_ = false;
};

}  // namespace ptx::store::google
