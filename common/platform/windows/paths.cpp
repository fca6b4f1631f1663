#include "common/platform/paths.hpp"

#include <algorithm>

#include "common/platform/windows/glob.hpp"

namespace ptx::platform {
namespace {

bool starts_with_drive(std::string_view path) { return path.size() >= 2 && path[1] == ':'; }

}  // namespace

std::string path_from_user(std::string_view typed) {
  std::string path(typed);
  // "C:\my runs\" arrives with a quote for its last backslash.
  if (path.ends_with('"')) path.back() = '/';
  std::replace(path.begin(), path.end(), '\\', '/');
  if (path.starts_with("//?/UNC/")) return path.replace(0, 8, "//");
  return path.starts_with("//?/") && starts_with_drive(path.substr(4)) ? path.substr(4) : path;
}

bool is_absolute(std::string_view path) { return path.starts_with('/') || starts_with_drive(path); }

std::string path_from_root(std::string_view name) {
  // The name may be from a store's index, where these three must not lead elsewhere. No file has a '|'.
  const std::size_t drive = starts_with_drive(name) ? 2 : 0;
  std::string rest(name.substr(drive));
  std::replace_if(
      rest.begin(), rest.end(), [](char letter) { return letter == '\\' || letter == ':' || letter == '"'; }, '|');
  return std::string(name.substr(0, drive)) + (rest.starts_with('/') ? "" : "/") + rest;
}

bool matches_glob(const std::string& glob, const std::string& name) { return glob_matches(glob, name); }

}  // namespace ptx::platform
