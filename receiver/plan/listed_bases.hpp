// Guesses, from names and sizes, which listed files are other versions of each other. No I/O.
#pragma once

#include <unordered_map>

#include "common/model/listing.hpp"

namespace ptx::receiver {

/// Below this, looking for a similar file costs more than it could save.
inline constexpr std::uint64_t kSmallestSimilarFile = 32 * kKiB;

/// "checkpoint-" of "checkpoint-500".
std::string without_digits(std::string_view name);
/// Puts the versions of one file side by side, oldest first.
bool by_name(std::string_view a, std::string_view b);

/// How an entry stands at the destination.
struct Presence {
  bool is_here = false;  ///< A file of its name and size is there, and is not known to differ.
  bool is_pending = false;
};

/// The bases of each entry that has any. The first is the one to wait for, and any others are shards beside it.
using ListedBases = std::unordered_map<EntryIndex, std::vector<EntryIndex>>;

/// A base is here, or is pending and comes earlier than the entry, so waiting for bases cannot go round in a circle.
ListedBases choose_bases(const Listing& listing, std::span<const Presence> presence);

}  // namespace ptx::receiver
