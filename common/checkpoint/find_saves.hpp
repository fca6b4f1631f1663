// Building the table of saves from a list of entries. It goes by names and times, and reads no file.
#pragma once

#include <functional>
#include <set>

#include "common/checkpoint/layout.hpp"
#include "common/model/listing.hpp"

namespace ptx::checkpoint {

/// What the user has said of the saves.
struct Rules {
  std::vector<std::string> checkpoints;         ///< Globs.
  std::set<std::string, std::less<>> declared;  ///< Paths.
  std::optional<std::string> ready_file;  ///< The marker of every folder, in place of its trainer's. It may be "".
  bool is_being_written = false;          ///< So a `checkpoint-N` that shows no trainer yet is the Trainer's.
  std::chrono::nanoseconds settle = kSettle;
};

/// Gives a row and a role to each entry that belongs to a save. A checkpoint that has a row keeps it, and
/// `rules.checkpoints` can only declare it.
void find_saves(std::span<Entry> entries, const Rules& rules = {});

/// Lets `revise` change each row, given its members in ascending order.
void revise_rows(std::span<Entry> entries, const std::function<void(Save&, std::span<const EntryIndex>)>& revise);
/// The row of a save. A member that has not changed may have one from before the others came.
const SharedSave& newest_row(std::span<const Entry> entries, std::span<const EntryIndex> members);
/// Whether it is a file of its save's weights.
bool holds_weights(const Entry& entry);
/// Makes the rows true of the `selected` entries alone. Else a save that a filter has thinned would seem not whole.
void fit_rows_to(std::span<Entry> entries, const std::vector<bool>& selected);

}  // namespace ptx::checkpoint
