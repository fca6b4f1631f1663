#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace ptx::receiver {

struct NamedSize {
  std::string_view path;
  std::uint64_t size = 0;
};

/// For each local file, the offsets at which the first whole chunk of a source's file may start in it. That is 0, and
/// for a part that `split` made, also what follows from its suffix and the size of the largest part beside it.
std::vector<std::vector<std::uint32_t>> likely_chunk_starts(std::span<const NamedSize> files, std::uint32_t chunk_size);

}  // namespace ptx::receiver
