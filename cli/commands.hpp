// What another program tells a watch on its standard input, as one JSON object a line.
#pragma once

#include <variant>

#include "ptx/ptx.hpp"

namespace ptx::cli {

enum class Ending : std::uint8_t { finish, cancel };
using Instruction = std::variant<Saved, Ending>;

/// Throws ErrorKind::usage.
Instruction parse_order(std::string_view line);
/// Returns at the end of standard input.
void for_each_line(const std::function<void(std::string_view)>& take);

}  // namespace ptx::cli
