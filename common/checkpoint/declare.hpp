// The row of a save that a trainer has declared. No I/O.
#pragma once

#include "common/model/listing.hpp"

namespace ptx::checkpoint {

/// Throws ErrorKind::usage for what a row cannot hold.
void check_declaration(const Saved& saved);

/// Returns the row of `members`, and gives them their roles. They are all that lies at `saved.paths`, which are paths
/// of entries here, and those of the first path come first. `is_reused` says that its name has had another step before.
Save declare_save(std::span<Entry> members, const Saved& saved, bool is_reused);

/// Whether a trainer may write this name again, as it does if the name has no counter.
bool may_be_rewritten(const Entry& top);

}  // namespace ptx::checkpoint
