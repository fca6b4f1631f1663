#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/clock.hpp"
#include "common/base/stop.hpp"

namespace ptx::platform {

/// Runs a program from PATH with nothing to read, and returns its stdout. Returns nothing if it is missing or fails, or
/// if it passes a limit, which ends it with its children. The words must need no quoting.
std::optional<std::string> output_of(const std::vector<std::string>& words, Duration patience, std::size_t most_bytes,
                                     const Stop& stop);

}  // namespace ptx::platform
