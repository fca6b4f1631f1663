#pragma once

#include <cstddef>
#include <string_view>

namespace ptx::platform {

/// These flush at once. A stream that nobody reads any more is no reason to stop a transfer, so failures are ignored.
void write_out(std::string_view text);
void write_err(std::string_view text);

bool err_is_terminal();
/// A notebook's terminal has no size, and its cells are wide.
inline constexpr std::size_t kWidthWithoutSize = 120;
/// How many columns a line on stderr may take.
std::size_t err_width();

}  // namespace ptx::platform
