#include "common/platform/paths.hpp"

#include <fnmatch.h>

namespace ptx::platform {

std::string path_from_user(std::string_view typed) { return std::string(typed); }

bool is_absolute(std::string_view path) { return path.starts_with('/'); }

std::string path_from_root(std::string_view name) { return '/' + std::string(name); }

bool matches_glob(const std::string& glob, const std::string& name) {
  return ::fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

}  // namespace ptx::platform
