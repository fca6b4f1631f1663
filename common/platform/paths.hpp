// Paths as people type them. Within ptx a path has '/' between its components on every system, as in C:/runs/a.
#pragma once

#include <string>
#include <string_view>

namespace ptx::platform {

/// On Windows, turns backslashes round.
std::string path_from_user(std::string_view typed);
bool is_absolute(std::string_view path);
/// The path that file:///NAME stands for: /mnt/a for mnt/a, and on Windows C:/a for C:/a.
std::string path_from_root(std::string_view name);

/// Whether one component of a path matches a glob, by the rules of POSIX's fnmatch().
bool matches_glob(const std::string& glob, const std::string& name);

}  // namespace ptx::platform
