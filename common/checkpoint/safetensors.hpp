// A length, a JSON table of that length, then the tensors with no gap.
#pragma once

#include "common/checkpoint/tensors.hpp"

namespace ptx::checkpoint {

Wholeness check_safetensors(const Contents& contents);
/// As the table states them, unchecked.
Tensors safetensors_tensors(const Contents& contents);

}  // namespace ptx::checkpoint
