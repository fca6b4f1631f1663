// The input is a model file of each known format, a marker, and a name.
#include <algorithm>

#include "common/checkpoint/layout.hpp"
#include "common/checkpoint/wholeness.hpp"
#include "tests/fuzz/require.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ptx::checkpoint;
  const ptx::ByteView input(data, size);
  const auto first = [&](std::uint64_t length) {
    return Contents{length, [input, length](std::uint64_t offset, ptx::MutableByteView into) {
                      ptx::fuzz::require(offset + into.size() <= length, "a read stays within the file");
                      std::copy_n(&input[offset], into.size(), into.begin());
                    }};
  };
  if (wholeness_of("model.safetensors", first(size)) == Wholeness::whole) {
    ptx::fuzz::require(wholeness_of("model.safetensors", first(size - 1)) != Wholeness::whole,
                       "a shorter file is not whole");
  }
  static_cast<void>(wholeness_of("model.pt", first(size)));
  static_cast<void>(wholeness_of_json(first(size)));
  static_cast<void>(best_checkpoint_in(first(size)));
  const std::string_view name = ptx::text_of(input).substr(0, 255);
  static_cast<void>(step_of_file(name));
  static_cast<void>(step_of_folder(name));
  return 0;
}
