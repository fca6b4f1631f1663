#include "cli/surroundings.hpp"

#include <cerrno>

#include "common/base/environment.hpp"
#include "common/fs/directory.hpp"
#include "common/fs/wildcards.hpp"
#include "common/platform/paths.hpp"

namespace ptx::cli {
namespace {

/// What cannot be examined counts as there, so that the transfer gets to say why.
bool exists(const std::string& path) {
  try {
    return fs::status_of(path).has_value();
  } catch (const fs::SystemError& error) {
    return error.number() != ENAMETOOLONG;
  }
}

}  // namespace

Surroundings real_surroundings() {
  return {.home = platform::home_folder(),
          .has = exists,
          .with_slashes = platform::path_from_user,
          .expand_wildcards = fs::expand_wildcards};
}

}  // namespace ptx::cli
