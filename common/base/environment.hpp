#pragma once

#include <cstdlib>
#include <string>

namespace ptx {

/// The variable's value, or "" if it is not set.
inline std::string environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): ptx never changes the environment
  return value == nullptr ? "" : value;
}

/// ptx's folder under the one that an XDG variable names, or else under `in_home`. Empty if HOME is not set either.
inline std::string user_folder(const char* variable, const char* in_home) {
  if (!environment(variable).empty()) return environment(variable) + "/ptx";
  return environment("HOME").empty() ? "" : environment("HOME") + '/' + in_home + "/ptx";
}

}  // namespace ptx
