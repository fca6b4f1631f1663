#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace ptx::checkpoint {

/// The number in a checkpoint's name that orders it among the others. That is the one after `step` or `iter`, or else
/// after `epoch`, or else the last one. A fraction or a number after a word such as `rank` counts only if there is no
/// other.
std::optional<std::uint64_t> step_in(std::string_view name);

}  // namespace ptx::checkpoint
