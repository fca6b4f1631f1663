#pragma once

#include "cli/typing/typing.hpp"

namespace ptx::cli {

/// This process's home folder and disk.
Surroundings real_surroundings();

}  // namespace ptx::cli
