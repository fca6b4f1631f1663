#pragma once

#include <optional>
#include <string>

#include "common/base/clock.hpp"
#include "common/base/stop.hpp"

namespace ptx::platform {

/// Runs a line of the system's shell with nothing to read, and returns its stdout. Returns nothing if it fails, or if
/// it passes a limit, which ends it with its children.
std::optional<std::string> output_of(const std::string& command, Duration patience, std::size_t most_bytes,
                                     const Stop& stop);

}  // namespace ptx::platform
