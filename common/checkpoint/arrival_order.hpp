#pragma once

#include "common/model/listing.hpp"

namespace ptx::checkpoint {

/// The useful bytes first. For each run: a final model, the latest checkpoint's model, the rest of it, the best one,
/// then the others from the newest. Everything else follows in the order given. Folders stay before their contents, a
/// checkpoint folder stays in one piece, and markers come after their files.
std::vector<EntryIndex> arrival_order(std::span<const Entry> entries);

}  // namespace ptx::checkpoint
