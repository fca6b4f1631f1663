#pragma once

#include "cli/typing/line.hpp"

namespace ptx::cli {

struct Reviewed {
  Words words;
  std::vector<Notice> notices;
};

/// Looks over what was typed after "ptx", before the parser does. What can mean only one thing, such as ~ or a
/// console's URL, is respelled. What is valid but unlikely to be meant gets a notice. For any other slip that it knows,
/// it throws ErrorKind::usage, with the corrected line if there is one.
Reviewed review(const Words& typed, const Grammar& grammar, const Surroundings& here);

}  // namespace ptx::cli
