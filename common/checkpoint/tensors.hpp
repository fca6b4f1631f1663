// Where a model file keeps its tensors. The answer is only a hint, so a damaged table is no error.
#pragma once

#include <string>
#include <vector>

#include "common/checkpoint/wholeness.hpp"

namespace ptx::checkpoint {

inline constexpr std::size_t kMostTensors = 65'536;
inline constexpr std::size_t kMostTensorNameBytes = 200;

struct Tensor {
  std::string name;  ///< It may be empty, and need not be unique. Of a long one, only the end is kept.
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  bool operator==(const Tensor&) const = default;
};

using Tensors = std::vector<Tensor>;

/// Reads safetensors, GGUF, and zips such as torch.save's and .npz, going by content and not by name. Whatever the
/// table says, the result ascends, lies within the file, and has no overlap and no empty tensor.
Tensors tensors_of(const ByteSource& contents);

/// For the reader of a format: keeps a table within the limits above.
void add_tensor(Tensors& tensors, std::string_view name, std::uint64_t offset, std::uint64_t size);

}  // namespace ptx::checkpoint
