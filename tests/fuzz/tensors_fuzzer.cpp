// The input is a model file of any format. Its tensors are then paired with those of a base: itself, less a few.
#include <algorithm>
#include <array>

#include "common/checkpoint/pickle_names.hpp"
#include "common/checkpoint/tensor_pairs.hpp"
#include "tests/fuzz/require.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ptx::checkpoint;
  using ptx::fuzz::require;
  const ptx::ByteView input(data, size);
  static_cast<void>(storage_names_in(input));
  const Tensors tensors = tensors_of({size, [input](std::uint64_t offset, ptx::MutableByteView into) {
                                        require(offset <= input.size() && into.size() <= input.size() - offset,
                                                "a read stays within the file");
                                        std::copy_n(&input[offset], into.size(), into.begin());
                                      }});
  const auto require_sound = [size](const auto& stretches) {
    std::uint64_t end = 0;
    for (const auto& stretch : stretches) {
      require(end <= stretch.offset && stretch.offset < size, "stretches ascend without overlap");
      require(stretch.size != 0 && stretch.size <= size - stretch.offset, "a stretch lies within the file");
      end = stretch.offset + stretch.size;
    }
  };
  require_sound(tensors);

  Tensors base = tensors;
  std::erase_if(base, [&](const Tensor& tensor) { return input[tensor.offset] % 3 == 0; });
  const std::vector<Pairing> pairings = pair_tensors(tensors, std::array<const Tensors*, 1>{&base});
  require_sound(pairings);
  for (const Pairing& pairing : pairings) {
    require(pairing.base == 0 && pairing.base_offset + pairing.size <= size, "a pairing lies within its base");
  }
  return 0;
}
