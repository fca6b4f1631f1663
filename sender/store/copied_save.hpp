// Where a save belongs in the store that it is copied to. No I/O.
#pragma once

#include "sender/store/copied_file.hpp"

namespace ptx::sender {

/// Gives a commit the branch and the descent of the one that records `file`, so that experiments stay apart. Its
/// sequence is below those of the later saves among `neighbours`, which are the others of its run, and else the
/// highest.
void place_copy(const CopiedFile& file, store::Record& commit, std::span<const store::Record* const> neighbours);

}  // namespace ptx::sender
