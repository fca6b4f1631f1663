#include "common/checkpoint/tensors.hpp"

#include <algorithm>

#include "common/checkpoint/formats.hpp"

namespace ptx::checkpoint {
namespace {

Tensors read_table(const ByteSource& contents) {
  const Bytes start = contents.slice(0, kZipStart.size());
  if (text_of(start) == kZipStart) return zip_tensors(contents);
  return text_of(start) == kGgufStart ? gguf_tensors(contents) : safetensors_tensors(contents);
}

}  // namespace

void add_tensor(Tensors& tensors, std::string_view name, std::uint64_t offset, std::uint64_t size) {
  name.remove_prefix(name.size() - std::min(name.size(), kMostTensorNameBytes));
  if (tensors.size() < kMostTensors) tensors.push_back({std::string(name), offset, size});
}

Tensors tensors_of(const ByteSource& contents) {
  Tensors table = read_table(contents);
  std::stable_sort(table.begin(), table.end(), [](const Tensor& a, const Tensor& b) { return a.offset < b.offset; });
  Tensors sound;
  std::uint64_t end = 0;
  for (Tensor& tensor : table) {
    if (tensor.offset < end || tensor.offset > contents.size) continue;
    if (tensor.size == 0 || tensor.size > contents.size - tensor.offset) continue;
    end = tensor.offset + tensor.size;
    sound.push_back(std::move(tensor));
  }
  return sound;
}

}  // namespace ptx::checkpoint
