#pragma once

#include "cli/typing/line.hpp"

namespace ptx::cli {

/// The choice that `word` is most likely a slip for: the one that it starts, or else one that a few keys set apart from
/// it. Case does not count.
std::optional<std::string> nearest(std::string_view word, const Words& choices);

/// Without the blanks, line ends, quotes and angle brackets that pasting brings.
std::string_view unwrapped(std::string_view word);

}  // namespace ptx::cli
