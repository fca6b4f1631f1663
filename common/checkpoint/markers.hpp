// The markers among a list of entries that have their rows.
#pragma once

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
/// `order` with each marker moved to just after the last of its files, if it came earlier.
std::vector<EntryIndex> put_markers_last(std::vector<EntryIndex> order, std::span<const Marker> markers);
/// The reason to report for a file that does not get its name because the one at `failed_path` has not.
Problem explain_held_back(std::string_view failed_path);

}  // namespace ptx::checkpoint
