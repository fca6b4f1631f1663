#pragma once

#include "common/model/listing.hpp"

namespace ptx::checkpoint {

/// Notes the outermost files and folders that match --checkpoints. Logs and pointers are never checkpoints.
void declare_checkpoints(std::span<Entry> entries, const std::vector<std::string>& globs);

}  // namespace ptx::checkpoint
