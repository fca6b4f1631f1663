#pragma once

#include <map>

#include "common/checkpoint/wholeness.hpp"

namespace ptx::receiver {

/// Keeps the start and the end of a file that passes by, which is where a format shows whether the file is whole.
class FileEnds {
 public:
  static constexpr std::uint64_t kHeadBytes = 16 * kMiB;
  static constexpr std::uint64_t kTailBytes = kMiB;

  void append(Bytes piece);
  /// `unknown` if the answer lies in what was not kept.
  [[nodiscard]] checkpoint::Wholeness wholeness(std::string_view name) const;

 private:
  std::map<std::uint64_t, Bytes> pieces_;  ///< By the offset of their end.
  std::uint64_t size_ = 0;
};

}  // namespace ptx::receiver
