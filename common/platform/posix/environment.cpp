#include "common/platform/environment.hpp"

#include <cstdlib>

namespace ptx::platform {

std::string environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): ptx never changes the environment
  return value == nullptr ? "" : value;
}

std::string home_folder() { return environment("HOME"); }

std::string application_folder(const char* in_home, const char* /*on_windows*/) {
  return home_folder().empty() ? "" : home_folder() + '/' + in_home;
}

std::string usual_temporary_folder() { return "/var/tmp"; }

}  // namespace ptx::platform
