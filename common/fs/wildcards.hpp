#pragma once

#include <string>
#include <vector>

namespace ptx::fs {

/// On Windows, the paths that a * or ? in `path` stands for, in order. Elsewhere the shell has seen to that. If nothing
/// matches, it is `path` itself. Throws SystemError if a folder that may hold a match cannot be listed.
std::vector<std::string> expand_wildcards(const std::string& path);

}  // namespace ptx::fs
