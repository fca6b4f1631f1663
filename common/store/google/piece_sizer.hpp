#pragma once

#include <algorithm>

#include "common/base/bytes.hpp"

namespace ptx::store::google {

/// Every piece of a resumable upload but the last must be a multiple of this.
inline constexpr std::uint64_t kGranule = 256 * kKiB;

/// Chooses how much of an upload to risk in one request. Each request costs a round trip, so pieces are large until a
/// cut shows that the server forgets much of one. From then on they are a fraction of what gets through between cuts.
class PieceSizer {
 public:
  [[nodiscard]] std::uint64_t size() const { return std::clamp(size_ / kGranule * kGranule, kGranule, kLargest); }

  void note_sent(std::uint64_t bytes) { run_ += bytes; }
  void note_stored() { size_ = cautious_ ? std::max(size_, run_ / kPiecesPerRun) : 2 * size(); }

  /// `lost` of the bytes that were sent have to be sent again.
  void note_cut(std::uint64_t lost) {
    if (lost > run_ / (2 * kPiecesPerRun)) {
      cautious_ = true;
      size_ = run_ / kPiecesPerRun;
    }
    run_ = 0;
  }

 private:
  static constexpr std::uint64_t kLargest = 256 * kMiB;
  static constexpr std::uint64_t kPiecesPerRun = 8;

  std::uint64_t size_ = 64 * kMiB;
  std::uint64_t run_ = 0;  ///< Bytes sent since the last cut.
  bool cautious_ = false;
};

}  // namespace ptx::store::google
