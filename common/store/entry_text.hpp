// Manifests and index parts keep an entry's Extras as one text. That format is frozen, and only this file knows it.
#pragma once

#include "common/model/listing.hpp"

namespace ptx::store {

/// A file that lacks content has a problem in place of its notes, or nothing while it is on its way.
std::string stored_text_of(const Entry& entry, bool has_content);
/// Sets the extras, the row and the role of an entry that has its kind. Throws Malformed.
void read_stored_text(std::string_view text, bool has_content, Entry& entry);
/// Whether its row holds only the few notes of an earlier release, so that complete_table() has yet to build it.
inline bool has_only_notes(const Entry& entry) { return entry.save && entry.save->key.empty(); }

}  // namespace ptx::store
