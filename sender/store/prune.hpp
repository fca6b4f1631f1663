// Deleting old checkpoints from a store. This is the one place where ptx deletes an object that is the user's.
#pragma once

#include "common/store/index.hpp"

namespace ptx::sender {

/// Prunes the runs of one root that lie at or beneath the store's location, and finishes what an earlier call left
/// undone. `manifest` is what `index` holds. Returns the checkpoints that went, or that would go in a dry run.
std::vector<Checkpoint> prune_root(store::ObjectStore& store, store::Index& index, store::Manifest& manifest,
                                   unsigned keep_last);

/// The same for every root there. Throws NotFound if ptx has recorded nothing.
std::vector<Checkpoint> prune_store(store::ObjectStore& store, unsigned keep_last);

}  // namespace ptx::sender
