// The input is a model file of each known format, a marker, and the paths of a run.
#include <algorithm>

#include "common/checkpoint/arrival_order.hpp"
#include "common/checkpoint/find_saves.hpp"
#include "common/checkpoint/wholeness.hpp"
#include "tests/fuzz/require.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ptx::checkpoint;
  const ptx::ByteView input(data, size);
  const auto first = [&](std::uint64_t length) {
    return ByteSource{length, [input, length](std::uint64_t offset, ptx::MutableByteView into) {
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
  for (const char* name : {"trainer_state.json", "last.ckpt"}) static_cast<void>(recorded_in(name, first(size)));
  static_cast<void>(name_in_pointer(first(size)));

  std::vector<ptx::Entry> entries;
  std::set<std::string> paths;
  for (std::string_view rest = ptx::text_of(input).substr(0, 2000); !rest.empty();) {
    const std::string path(rest.substr(0, rest.find('\n')));
    rest.remove_prefix(std::min(rest.size(), path.size() + 1));
    if (!ptx::fault_in_path(path) && paths.insert(path).second)
      entries.push_back({.path = path, .mtime_ns = std::ssize(rest) * 1'000'000'000});
  }
  find_saves(entries);
  ptx::fuzz::require(arrival_order(entries).size() == entries.size(), "every entry has one place in the order");
  return 0;
}
