// Manifests and index parts keep an entry's Extras as one text. That format is frozen, and only this file knows it.
#pragma once

#include "common/model/listing.hpp"

namespace ptx::store {

/// A file that lacks content has a problem in place of its notes, or nothing while it is on its way.
std::string stored_text_of(const Entry& entry, bool has_content);
Extras extras_from_text(std::string_view text, EntryKind kind, bool has_content);

}  // namespace ptx::store
