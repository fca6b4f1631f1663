// Deleting old checkpoints from a store.
#pragma once

#include "sender/store/sweeper.hpp"

namespace ptx::sender {

/// Prunes the runs of one root that lie at or beneath the store's location, and finishes what an earlier call left
/// undone. The journal must have just looked closely at all of it. Returns the checkpoints that went, or that would go
/// in a dry run. `paths` gets those of their files.
std::vector<Checkpoint> prune_root(store::Journal& journal, Sweeper& sweeper, unsigned keep_last,
                                   std::set<std::string>& paths);

/// The same for every root there. It also frees what dead senders left. Throws NotFound if ptx has recorded nothing.
std::vector<Checkpoint> prune_store(store::ObjectStore& store, unsigned keep_last, const store::Writer& writer);

}  // namespace ptx::sender
