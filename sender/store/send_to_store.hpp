#pragma once

#include "common/store/object_store.hpp"
#include "common/store/record.hpp"
#include "sender/source/snapshot_source.hpp"

namespace ptx::sender {

/// Uploads the source's files to the store's location, and follows a watching source until its last round. What it
/// acknowledges as held is confirmed: it stays until someone asks for it to go. store::Record says what `seat` is.
Result send_to_store(SnapshotSource& source, store::ObjectStore& store, const SendOptions& options,
                     const store::Tag& seat);

}  // namespace ptx::sender
