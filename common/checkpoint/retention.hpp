// Which saves may be deleted, at the source by --remove-sent or in a store by pruning. No I/O.
#pragma once

#include <functional>

#include "common/checkpoint/table.hpp"

namespace ptx::checkpoint {

/// Why a save stays.
enum class Keep : std::uint8_t {
  no,
  undeclared,  ///< Only its name says that it is a checkpoint.
  unfinished,
  order_unclear,  ///< Its run's latest is in doubt.
  best_missing,   ///< Its run records a best that cannot be found, so any save may be it.
  best,
  pointed_to,
  recent,  ///< Too few confirmed saves are known to be later, or none of them can be resumed from.
  unconfirmed,
};

/// Whether the copy that is to stay has all of this save. It is asked as little as possible, and once for each.
using IsConfirmed = std::function<bool(const RankedSave&)>;

/// How many sets of weights a save has. Shards are one set, or none if their names show that one is missing.
std::size_t count_whole_weights(std::span<const Entry* const> members);

/// One answer for each of `run.saves`, which belong to `entries`.
std::vector<Keep> decide_retention(const Run& run, std::span<const Entry> entries, unsigned keep_last,
                                   const IsConfirmed& is_confirmed);

/// A warning for the user, if a doubt or a missing flag keeps saves that would otherwise go.
std::optional<Notice> explain_retention(const Run& run, std::span<const Entry> entries, std::span<const Keep> answers);

}  // namespace ptx::checkpoint
