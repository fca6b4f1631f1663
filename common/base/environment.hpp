#pragma once

#include <string>

#include "common/platform/environment.hpp"

namespace ptx {

using platform::environment;

/// ptx's folder under the one that an XDG variable names, or else under `in_home`. Empty if neither is known.
inline std::string user_folder(const char* variable, const char* in_home) {
  std::string parent = environment(variable);
  if (parent.empty()) parent = platform::application_folder(in_home, "LOCALAPPDATA");
  return parent.empty() ? "" : parent + "/ptx";
}

}  // namespace ptx
