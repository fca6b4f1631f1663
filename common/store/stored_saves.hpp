// The rows of what a store holds without one: the files of other tools, and of releases that recorded none.
#pragma once

#include "common/checkpoint/wholeness.hpp"
#include "common/model/listing.hpp"
#include "common/store/object_store.hpp"

namespace ptx::store {

/// Reads a plain object on demand. The references must outlive the result.
checkpoint::ByteSource contents_of(ObjectStore& store, const Object& object);

/// Adds to them what their files say: which save a pointer names, and which is the best according to each of the
/// `newest` saves of a run. `object_of` gives null for a file that cannot be read as it is.
void read_missing_rows(ObjectStore& store, std::span<Entry> entries, std::size_t newest,
                       const std::function<std::optional<Object>(EntryIndex)>& object_of);

}  // namespace ptx::store
