#include "common/platform/paths.hpp"

#include <algorithm>

#include "common/platform/windows/glob.hpp"
#include "common/platform/windows/system_call.hpp"

namespace ptx::platform {
namespace {

bool starts_with_drive(std::string_view path) { return path.size() >= 2 && path[1] == ':'; }

/// Those in `folder` that the shell of a POSIX system would give for `pattern`, except that case is ignored.
std::vector<std::string> names_matching(const std::string& folder, const std::string& pattern) {
  const auto folded = [](const std::string& text) {
    std::wstring wide = to_wide(text);
    ::CharLowerBuffW(wide.data(), static_cast<DWORD>(wide.size()));
    return to_utf8(wide);
  };
  std::vector<std::string> names;
  WIN32_FIND_DATAW found{};
  HANDLE search = ::FindFirstFileW(to_wide(folder + '*').c_str(), &found);
  if (search == INVALID_HANDLE_VALUE) return names;
  // Windows would match the pattern against short aliases too, and take *.pth for *.pth2.
  do {
    const std::string name = to_utf8(found.cFileName);
    const bool is_hidden = name == "." || name == ".." || (name.starts_with('.') && !pattern.starts_with('.'));
    if (!is_hidden && glob_matches(folded(pattern), folded(name))) names.push_back(name);
  } while (::FindNextFileW(search, &found) != FALSE);
  ::FindClose(search);
  std::sort(names.begin(), names.end());
  return names;
}

void add_matches(const std::string& path, std::vector<std::string>& matches) {
  const std::size_t wildcard = path.find_first_of("*?");
  if (wildcard == std::string::npos) {
    if (::GetFileAttributesW(to_wide(path).c_str()) != INVALID_FILE_ATTRIBUTES) matches.push_back(path);
    return;
  }
  const std::size_t start = path.find_last_of("/:", wildcard) + 1;
  const std::size_t end = std::min(path.find('/', wildcard), path.size());
  for (const std::string& name : names_matching(path.substr(0, start), path.substr(start, end - start))) {
    const std::string next = std::string(path).replace(start, end - start, name);
    end == path.size() ? matches.push_back(next) : add_matches(next, matches);
  }
}

}  // namespace

std::string path_from_user(std::string_view typed) {
  std::string path(typed);
  // "C:\my runs\" arrives with a quote for its last backslash.
  if (path.ends_with('"')) path.back() = '/';
  std::replace(path.begin(), path.end(), '\\', '/');
  if (path.starts_with("//?/UNC/")) return path.replace(0, 8, "//");
  return path.starts_with("//?/") && starts_with_drive(path.substr(4)) ? path.substr(4) : path;
}

std::vector<std::string> expand_wildcards(const std::string& path) {
  std::vector<std::string> matches;
  add_matches(path, matches);
  return matches.empty() ? std::vector{path} : matches;
}

bool is_absolute(std::string_view path) { return path.starts_with('/') || starts_with_drive(path); }

std::string path_from_root(std::string_view name) {
  // The name may be from a store's index, where these two must not lead elsewhere. No file has a '|'.
  const std::size_t drive = starts_with_drive(name) ? 2 : 0;
  std::string rest(name.substr(drive));
  std::replace_if(rest.begin(), rest.end(), [](char letter) { return letter == '\\' || letter == ':'; }, '|');
  return std::string(name.substr(0, drive)) + (rest.starts_with('/') ? "" : "/") + rest;
}

bool matches_glob(const std::string& glob, const std::string& name) { return glob_matches(glob, name); }

}  // namespace ptx::platform
