// Which folders are saves, as opposed to runs or data. Only find_saves() asks.
#pragma once

#include <map>

#include "common/checkpoint/find_saves.hpp"
#include "common/checkpoint/name.hpp"

namespace ptx::checkpoint {

struct SaveFolder {
  const Layout* layout = nullptr;
  bool is_declared = false;
  /// False for one that is a save only by what it holds. Its logs are no part of that save.
  bool goes_whole = true;
};

using SaveFolders = std::map<std::string_view, SaveFolder>;
/// Whether --checkpoints names this path.
using IsDeclared = std::function<bool(std::string_view)>;

/// Looks at the entries that have no row, and points into them. No folder of the result lies in another.
SaveFolders find_save_folders(std::span<const Entry> entries, const IsDeclared& is_declared);

/// Whether the path is or lies in a temporary or another run's kept version, and so is no save of its own.
bool is_set_aside(std::string_view path);

}  // namespace ptx::checkpoint
