// Windows has no fnmatch(). This makes no system call, so that the tests can hold it to the real one.
#pragma once

#include <string_view>

namespace ptx::platform {

/// As fnmatch() with no flags in the C locale, without named classes such as [:digit:].
bool glob_matches(std::string_view glob, std::string_view name);

}  // namespace ptx::platform
