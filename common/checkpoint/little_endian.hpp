#pragma once

#include "common/base/bytes.hpp"

namespace ptx::checkpoint {

/// The number in `width` bytes at `offset`, which must lie within `bytes`.
inline std::uint64_t little_endian(ByteView bytes, std::size_t offset, std::size_t width) {
  std::uint64_t value = 0;
  while (width-- > 0) value = value << 8U | bytes[offset + width];
  return value;
}

}  // namespace ptx::checkpoint
