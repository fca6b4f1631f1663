#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "common/base/bytes.hpp"

namespace ptx::checkpoint {

/// From a storage's key, such as "17", to the name of the first tensor in it. Both point into the pickle.
using StorageNames = std::map<std::string_view, std::string_view>;

/// Finds the names in the pickle of a torch.save file. The pickle is never run: its instructions are stepped over, and
/// only the order of its strings is looked at. It stops at the first instruction that it does not know.
StorageNames storage_names_in(ByteView pickle);
/// The paths that Lightning's checkpoint callbacks record as their best, found in the same way.
std::vector<std::string_view> best_paths_in(ByteView pickle);

}  // namespace ptx::checkpoint
