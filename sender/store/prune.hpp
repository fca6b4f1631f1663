// Deleting old checkpoints from a store.
#pragma once

#include <list>

#include "sender/store/branches.hpp"
#include "sender/store/sweeper.hpp"

namespace ptx::sender {

/// Files, by their commits.
using DoomedFiles = std::map<store::KnownPtr, std::set<const store::StoredFile*>, store::ById>;

/// Deletes from the oldest save on, so that a crash leaves the one that names the best. `commits` go first.
void delete_files(Sweeper& sweeper, const DoomedFiles& doomed, std::vector<store::KnownPtr> commits = {});
/// Looks closely at each root that lies above or beneath the store's location. Throws if there is none.
std::list<store::Journal> open_journals(store::ObjectStore& store, const store::Writer& writer);
NotFound nothing_recorded(const store::Location& location);

/// Prunes the runs of one root that lie at or beneath the store's location, and finishes what an earlier call left
/// undone. The journal must have just looked closely at all of it. Returns the checkpoints that went, or that would go
/// in a dry run. `paths` gets those of their files. A watch gives its `own` branches, and leaves the others alone.
std::vector<Checkpoint> prune_root(store::Journal& journal, Sweeper& sweeper, unsigned keep_last,
                                   std::set<std::string>& paths, const Branches* own = nullptr);

/// The same for every root there. It also frees what dead senders left. Throws NotFound if ptx has recorded nothing.
std::vector<Checkpoint> prune_store(store::ObjectStore& store, unsigned keep_last, const store::Writer& writer);

}  // namespace ptx::sender
