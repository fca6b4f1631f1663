// Reads what ptx 1.0.0 and 1.1.0 recorded, as records of today's format. Nothing outside this folder knows their
// formats, which docs/internals/store-formats.md specifies.
#pragma once

#include "common/store/names.hpp"
#include "common/store/object_store.hpp"
#include "common/store/record.hpp"
#include "common/store/seal.hpp"

namespace ptx::store::migrate {

struct OldIndex {
  RunId id{};
  std::vector<Record> records;  ///< The same index always gives the same ones.
  std::vector<Object> parts;    ///< Those that could be read, and are needless once the records are written.
  std::string fault;            ///< Why some of it cannot be read, or "". Safe to print.
};

bool is_old_head(ByteView head);
/// Sets `seal` as choose_seal() does. Throws Malformed if the head is damaged.
OldIndex read_old_index(ObjectStore& store, const RootNames& layout, ByteView head, std::optional<Seal>& seal,
                        const Stop& stop);
/// Where deleting is not allowed, they stay and do no harm.
void remove_parts(ObjectStore& store, std::span<const Object> parts, const Stop& stop);

/// Content::id under which 1.1.0 would have left this file sealed, had it died before recording it.
Hash old_sealed_id(const Seal& seal, const StoredFile& file);

}  // namespace ptx::store::migrate
