#pragma once

#include <set>

#include "common/store/object_store.hpp"
#include "sender/source/snapshot_source.hpp"
#include "sender/store/manifests.hpp"
#include "sender/store/uploaded_files.hpp"

namespace ptx::sender {

/// What must be true of the bucket before a receipt lets --remove-sent delete a checkpoint. One thread at a time.
class RemovalGuard {
 public:
  struct Setback {
    EntryIndex index = 0;
    Outcome outcome;
  };

  RemovalGuard(store::ObjectStore& store, const Manifests& manifests) : store_(store), manifests_(manifests) {}

  /// Call when a file of a checkpoint has gone up to a name that had no object.
  void note_created(std::string_view path);
  /// Asks for the objects of the checkpoints that count as held, and returns the files whose objects are no longer
  /// the ones that this run saw.
  std::vector<Setback> recheck(const Listing& listing, const UploadedFiles& uploaded);
  /// The entries of the held checkpoints that may be the bucket's own objects, seen through a mount. Warns of them.
  Ranges find_possible_aliases(const Snapshot& snapshot, const UploadedFiles& uploaded);

 private:
  store::ObjectStore& store_;
  const Manifests& manifests_;
  std::set<std::string, std::less<>> separate_roots_;  ///< Those that are known to be no view of their destination.
  std::unordered_map<std::string, int> setbacks_;      ///< By path.
};

}  // namespace ptx::sender
