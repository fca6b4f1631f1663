#pragma once

#include "common/store/object_store.hpp"
#include "sender/source/snapshot_source.hpp"

namespace ptx::sender {

/// Uploads the source's files to the store's location, and follows a watching source until its last round. What it
/// acknowledges as held is committed, checked and in the index.
Result send_to_store(SnapshotSource& source, store::ObjectStore& store, const SendOptions& options);

}  // namespace ptx::sender
