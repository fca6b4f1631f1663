#include "common/fs/wildcards.hpp"

#include <algorithm>

#include "common/fs/directory.hpp"
#include "common/platform/windows/glob.hpp"
#include "common/platform/windows/system_call.hpp"

namespace ptx::fs {
namespace {

std::string folded(const std::string& text) {
  std::wstring wide = platform::to_wide(text);
  ::CharLowerBuffW(wide.data(), static_cast<DWORD>(wide.size()));
  return platform::to_utf8(wide);
}

/// Those in `folder` that the shell of a POSIX system would give for `pattern`, except that case is ignored. Windows'
/// own search would match short aliases too, and take *.pth for *.pth2.
std::vector<std::string> names_matching(const std::string& folder, const std::string& pattern) {
  const std::optional<Status> status = status_of(folder);
  if (!status || status->kind != Kind::directory) return {};
  std::vector<std::string> names = Directory::open(folder).names();
  const std::string glob = folded(pattern);
  std::erase_if(names, [&](const std::string& name) {
    const bool is_hidden = name.starts_with('.') && !pattern.starts_with('.');
    return is_hidden || !platform::glob_matches(glob, folded(name));
  });
  std::sort(names.begin(), names.end());
  return names;
}

void add_matches(const std::string& path, std::vector<std::string>& matches) {
  const std::size_t wildcard = path.find_first_of("*?");
  if (wildcard == std::string::npos) {
    if (status_of(path)) matches.push_back(path);
    return;
  }
  const std::size_t start = path.find_last_of("/:", wildcard) + 1;
  const std::size_t end = std::min(path.find('/', wildcard), path.size());
  for (const std::string& name : names_matching(path.substr(0, start) + '.', path.substr(start, end - start))) {
    const std::string next = std::string(path).replace(start, end - start, name);
    end == path.size() ? matches.push_back(next) : add_matches(next, matches);
  }
}

}  // namespace

std::vector<std::string> expand_wildcards(const std::string& path) {
  std::vector<std::string> matches;
  add_matches(path, matches);
  return matches.empty() ? std::vector{path} : matches;
}

}  // namespace ptx::fs
