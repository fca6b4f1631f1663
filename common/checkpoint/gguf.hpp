#pragma once

#include "common/checkpoint/wholeness.hpp"

namespace ptx::checkpoint {

/// For little-endian GGUF of version 2 or 3, whose header gives the place and size of each tensor.
Wholeness check_gguf(const Contents& contents);

}  // namespace ptx::checkpoint
