// The one place in this layer that touches a disk.
#pragma once

#include <algorithm>

#include "common/checkpoint/wholeness.hpp"
#include "common/fs/file.hpp"

namespace ptx::checkpoint {

/// `file` must outlive the result. What it loses meanwhile reads as zeros.
inline Contents contents_of(const fs::File& file) {
  return {file.status().size, [&file](std::uint64_t offset, MutableByteView into) {
            const MutableByteView lost = into.subspan(file.read_at(offset, into));
            std::fill(lost.begin(), lost.end(), 0);
          }};
}

}  // namespace ptx::checkpoint
