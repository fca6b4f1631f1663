// Deleting one run or one checkpoint from a store.
#pragma once

#include "sender/store/sweeper.hpp"

namespace ptx::sender {

/// Stands for a file of a commit, which may hold several versions of one path, even of one age.
using FileName = std::tuple<store::Tag, std::string, std::uint64_t, Hash>;
using FileNames = std::set<FileName>;
inline FileName name_of(const store::Record& commit, const store::StoredFile& file) {
  return {commit.id(), file.entry.path, file.age, file.content ? file.content->fingerprint : Hash()};
}

/// Deletes what ptx has recorded at the store's location, and finishes what an earlier call left undone. `shown` is
/// what a reader sees there, which alone can tell what NAME.replaced-TIME stands for. It throws before it deletes
/// anything if that is nothing, part of a save or several runs, or if a sender may be at work. A dry run stops there.
void remove_from_store(store::ObjectStore& store, const FileNames& shown, const store::Writer& writer);

}  // namespace ptx::sender
