// One root may lie inside another, but no plain object may belong to both: either could delete it.
#pragma once

#include "common/store/journal.hpp"

namespace ptx::sender {

/// The roots that lie above `prefix`, or at an entry inside the listing's own. Its requests go side by side.
std::vector<store::RootNames> find_nested_roots(store::ObjectStore& store, const std::string& prefix,
                                                const Listing& listing);
/// Throws ErrorKind::usage if `own` would gain a place that one of the `others` has. Whoever came first keeps it.
void refuse_taken_places(store::ObjectStore& store, const store::StoredRoot& own,
                         std::span<const store::RootNames> others);

}  // namespace ptx::sender
