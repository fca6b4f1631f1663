#include "common/model/links.hpp"

#include <algorithm>

#include "common/fs/path.hpp"

namespace ptx {

std::optional<std::string> path_named_by(std::string_view path, std::string_view target) {
  if (target.starts_with('/')) return std::nullopt;
  std::string named(fs::parent_of(path));
  while (!target.empty()) {
    const std::string_view name = fs::take_component(target);
    if (name == "..") {
      if (named.empty()) return std::nullopt;
      named.resize(fs::parent_of(named).size());
    } else if (!name.empty() && name != ".") {
      named = fs::join(named, name);
    }
  }
  return named;
}

std::string target_for(std::string_view path, std::string_view wanted) {
  std::string_view folder = fs::parent_of(path);
  std::string way;
  while (!folder.empty() && folder != wanted && !fs::is_beneath(wanted, folder)) {
    way = fs::join(way, "..");
    folder = fs::parent_of(folder);
  }
  wanted.remove_prefix(std::min(wanted.size(), folder.empty() ? 0 : folder.size() + 1));
  if (!wanted.empty()) way = fs::join(way, wanted);
  return way.empty() ? "." : way;
}

}  // namespace ptx
