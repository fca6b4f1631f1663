#pragma once

#include <string>

#include "ptx/ptx.hpp"

namespace ptx::cli {

/// What `ptx ls` prints: each run with a line for each of its checkpoints, or a line for each file.
std::string checkpoint_table(const Contents& contents);
/// A line for each run, if there are several.
std::string run_table(const Contents& contents);
std::string file_table(const Contents& contents);

}  // namespace ptx::cli
