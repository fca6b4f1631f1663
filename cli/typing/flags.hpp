#pragma once

#include "cli/typing/line.hpp"

namespace ptx::cli {

/// Appends `words` to `line.terms` as the parser would divide them. A flag that the command lacks is blamed and
/// replaced with what it stands for, or else refused.
void read_terms(Line& line, const Words& words, const Grammar& grammar, const Surroundings& here);

}  // namespace ptx::cli
