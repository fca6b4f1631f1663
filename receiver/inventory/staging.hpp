// A checkpoint that must appear whole is put together in .ptx-partial, and gets its name by one rename.
#pragma once

#include <string>

#include "receiver/inventory/job.hpp"

namespace ptx::receiver {

/// The name of that tree in Destination::partials().
inline std::string staging_name(const Entry& checkpoint) { return Destination::partial_name(checkpoint.path, "tree"); }

/// Where `member` lies in the staged tree, relative to the destination.
std::string staged_path(const Entry& checkpoint, const Entry& member);

/// Turns the files of a tree that was left half staged back into partial files.
void take_back_staged(const Job& job, EntryIndex checkpoint);

}  // namespace ptx::receiver
