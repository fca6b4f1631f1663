#pragma once

#include <mutex>

#include "common/base/clock.hpp"
#include "ptx/ptx.hpp"

namespace ptx::sender {

/// Decides which chunks are worth coding. While the link is the limit, all are. Once coding takes longer than waiting
/// for the link does, a growing share goes uncoded, down to a trickle that notices when the link slows. Thread-safe.
class CompressionGovernor {
 public:
  explicit CompressionGovernor(Compression mode) : mode_(mode) {}

  /// Whether to code the next chunk.
  bool admit();
  /// How long a chunk took to code, and then to hand to the link.
  void record(Duration coding, Duration sending);

 private:
  const Compression mode_;
  std::mutex mutex_;
  double share_ = 1;
  double credit_ = 0;
  unsigned busy_windows_ = 0;
  Duration coding_{};
  Duration sending_{};
};

}  // namespace ptx::sender
