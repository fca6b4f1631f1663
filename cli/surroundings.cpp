#include "cli/surroundings.hpp"

#include <cerrno>

#include "common/base/environment.hpp"
#include "common/fs/directory.hpp"
#include "common/fs/wildcards.hpp"
#include "common/platform/paths.hpp"

namespace ptx::cli {
namespace {

/// What cannot be examined counts as there, so that the transfer gets to say why.
Found find(const std::string& path) {
  try {
    const std::optional<fs::Status> status = fs::status_of(path);
    if (!status) return Found::nothing;
    return status->kind == fs::Kind::directory ? Found::folder : Found::file;
  } catch (const fs::SystemError& error) {
    return error.code() == ENAMETOOLONG ? Found::nothing : Found::file;
  }
}

Words names_in(const std::string& folder) {
  try {
    return fs::Directory::open(folder).names();
  } catch (const fs::SystemError&) {
    return {};
  }
}

}  // namespace

Surroundings real_surroundings() {
  return {.home = platform::home_folder(),
          .working_folder = platform::working_folder(),
          .has_code = !environment("PTX_CODE").empty(),
          .find = find,
          .names_in = names_in,
          .with_slashes = platform::path_from_user,
          .expand_wildcards = fs::expand_wildcards};
}

}  // namespace ptx::cli
