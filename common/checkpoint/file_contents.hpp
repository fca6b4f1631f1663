// The one place in this layer that touches a disk.
#pragma once

#include <algorithm>

#include "common/checkpoint/wholeness.hpp"
#include "common/fs/file.hpp"

namespace ptx::checkpoint {

/// `file` must outlive the result. What it loses meanwhile reads as zeros.
inline ByteSource contents_of(const fs::File& file) {
  return {file.status().size, [&file](std::uint64_t offset, MutableByteView into) {
            const MutableByteView lost = into.subspan(file.read_at(offset, into));
            std::fill(lost.begin(), lost.end(), 0);
          }};
}

/// Whether `incoming` would put a file that is cut short in the place of a whole one. No flag allows that.
inline bool is_cut_over_whole(std::string_view name, const ByteSource& incoming, const fs::File& old) {
  return wholeness_of(name, incoming) == Wholeness::cut && wholeness_of(name, contents_of(old)) == Wholeness::whole;
}

}  // namespace ptx::checkpoint
