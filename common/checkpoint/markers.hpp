// The markers among a list of entries that have their rows, and the order of names that they call for.
#pragma once

#include <functional>

#include "common/checkpoint/layout.hpp"
#include "common/model/listing.hpp"

namespace ptx::checkpoint {

/// A file by which a trainer takes other files for finished, so that it must get its name after them.
struct Marker {
  EntryIndex entry = 0;
  std::vector<EntryIndex> vouches_for;  ///< Ascending. It includes lesser markers, and never forms a circle.
  bool is_pointer = false;              ///< It lies outside what it vouches for.
};

/// In a checkpoint folder the marker vouches for everything. Anywhere else it vouches for the tensors beside it.
/// Each marker comes after those that it vouches for.
std::vector<Marker> find_markers(std::span<const Entry> entries);

/// What getting its name means for an entry.
enum class Change : std::uint8_t { none, added, replaced };

struct Naming {
  std::vector<EntryIndex> withdrawn;  ///< Markers whose old versions must lose their names first, in this order.
  std::vector<EntryIndex> order;      ///< The batch. Before a marker gets its name, all earlier ones must be durable.
};

/// In what order a batch of entries get their names, so that no crash leaves a marker without its files or over a
/// mixture of two saves. A marker moves to just after the last of its files, and the rest keep their order. Without
/// `change_of`, no name is taken yet.
Naming plan_naming(std::span<const Marker> markers, std::vector<EntryIndex> batch,
                   const std::function<Change(EntryIndex)>& change_of = nullptr);

/// The reason to report for a file that does not get its name because the one at `failed_path` has not.
Problem explain_held_back(std::string_view failed_path);

}  // namespace ptx::checkpoint
