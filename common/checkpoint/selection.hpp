// --latest, --best and --weights-only.
#pragma once

#include "common/checkpoint/table.hpp"

namespace ptx::checkpoint {

/// Clears in `selected` what the options leave out, and returns warnings for the user. `table` is that of `entries`.
/// If a checkpoint is asked for and there is none it throws. That is a NotFound with the code `not_found` only if
/// nothing that is selected could be a model, and none of the source's `problems` could hide one.
std::vector<Notice> select_saves(std::span<const Entry> entries, const Table& table, const Options& options,
                                 std::vector<bool>& selected, std::span<const SourceProblem> problems = {});

/// Why restoring these entries would fail although they have a model, if it would.
std::optional<Notice> explain_unrestorable(std::span<const Entry> entries, const Table& table);

}  // namespace ptx::checkpoint
