#pragma once

#include "common/base/bytes.hpp"

namespace ptx {

/// The number in `width` bytes at `offset`, which must lie within `bytes`.
inline std::uint64_t little_endian(ByteView bytes, std::size_t offset, std::size_t width) {
  std::uint64_t value = 0;
  while (width-- > 0) value = value << 8U | bytes[offset + width];
  return value;
}

/// Fills `field` with the low bytes of `value`, and then zeros.
inline void store_little_endian(std::uint64_t value, MutableByteView field) {
  for (std::uint8_t& byte : field) {
    byte = static_cast<std::uint8_t>(value);
    value >>= 8U;
  }
}

}  // namespace ptx
