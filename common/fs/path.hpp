// Relative paths with '/' between their components. No I/O.
#pragma once

#include <string>
#include <string_view>

namespace ptx::fs {

/// "a/b" of "a/b/c", and "" of "c".
inline std::string_view parent_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

/// "c" of "a/b/c".
inline std::string_view name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

/// Removes the first component of `path` and returns it.
inline std::string_view take_component(std::string_view& path) {
  const std::string_view first = path.substr(0, path.find('/'));
  path.remove_prefix(first.size() == path.size() ? path.size() : first.size() + 1);
  return first;
}

inline std::string join(std::string_view folder, std::string_view name) {
  std::string path;
  path.reserve(folder.size() + 1 + name.size());
  path = folder;
  if (!path.empty() && !path.ends_with('/')) path += '/';
  path += name;
  return path;
}

/// Takes out empty components and ".", and each ".." with the one before it. The result has no '/' at either end.
inline std::string normalised(std::string_view path) {
  std::string result;
  while (!path.empty()) {
    const std::string_view name = take_component(path);
    if (name == "..") {
      result.resize(parent_of(result).size());
    } else if (!name.empty() && name != ".") {
      result = join(result, name);
    }
  }
  return result;
}

/// Whether `path` lies below `folder`.
inline bool is_beneath(std::string_view path, std::string_view folder) {
  return path.size() > folder.size() && path.starts_with(folder) && path[folder.size()] == '/';
}

}  // namespace ptx::fs
