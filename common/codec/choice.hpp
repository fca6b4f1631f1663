// Decides from a sample which codings are worth trying on a chunk. A wrong guess costs bytes, never correctness.
#pragma once

#include <optional>

#include "common/codec/planes.hpp"

namespace ptx::codec {

/// With neither, the chunk goes raw; with both, the shorter result wins.
struct Methods {
  std::optional<WordForm> planes;
  bool zstd = false;
};

/// `base` is empty or as long as `chunk`.
Methods choose_coding(ByteView chunk, ByteView base);

}  // namespace ptx::codec
