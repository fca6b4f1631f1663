#pragma once

#include "cli/typing/line.hpp"

namespace ptx::cli {

/// This process's folders and variables.
Surroundings real_surroundings();

}  // namespace ptx::cli
