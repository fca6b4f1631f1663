#pragma once

#include <array>
#include <cstring>

#include "common/base/bytes.hpp"

namespace ptx {

/// XXH3-128 in its canonical, big-endian form. It detects accidents, not tampering.
using Hash = std::array<std::uint8_t, 16>;

/// Uses the widest vector instructions that this processor has.
Hash hash_of(ByteView bytes);

/// Stands for the content of a file that has these chunk hashes.
inline Hash fingerprint_of(std::span<const Hash> chunk_hashes) {
  return hash_of({reinterpret_cast<const std::uint8_t*>(chunk_hashes.data()), chunk_hashes.size_bytes()});
}

/// Lets a Hash key an unordered container.
struct HashKey {
  std::size_t operator()(const Hash& hash) const {
    std::size_t key = 0;
    std::memcpy(&key, hash.data(), sizeof key);
    return key;
  }
};

}  // namespace ptx
