// A store inside its source would be sent to itself without end, and a source that is its own copy could be deleted.
#pragma once

#include "common/store/location.hpp"
#include "sender/source/scan.hpp"

namespace ptx {

/// Throws ErrorKind::usage where the paths show that a root and its copy would overlap.
void refuse_overlap(const std::vector<sender::Root>& roots, const store::Location& location);

/// Whether the root is on a mount through which it could be its own copy. No request can rule that out, since such a
/// mount shows a file before the store has it, and the store's changes late.
bool may_show_its_copy(const sender::Root& root, const store::Location& location);

}  // namespace ptx
