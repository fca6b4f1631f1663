// Little-endian GGUF of version 2 or 3, whose header gives the place and size of each tensor.
#pragma once

#include "common/checkpoint/tensors.hpp"

namespace ptx::checkpoint {

inline constexpr std::string_view kGgufStart = "GGUF";

Wholeness check_gguf(const Contents& contents);
/// As the header states them, unchecked. One of an unknown type is taken to reach to the next.
Tensors gguf_tensors(const Contents& contents);

}  // namespace ptx::checkpoint
