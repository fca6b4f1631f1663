#pragma once

#include <string>

#include "receiver/inventory/inventory.hpp"

namespace ptx::receiver {

/// Makes a listed folder, or lets its owner write to one that the listing made read-only. A folder that was already
/// there never opens up to anyone else. Returns false if something that is no folder has its name.
bool make_folder(const Destination& destination, fs::Confined& tree, std::string_view path, const Entry& entry);

/// Gives the folders that are in place their listed times and owner's modes, once nothing more goes into them.
void finish_folders(const Job& job, const Outcomes& outcomes);

}  // namespace ptx::receiver
