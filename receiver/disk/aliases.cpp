#include "receiver/disk/aliases.hpp"

#include "common/fs/path.hpp"

namespace ptx::receiver {

bool Aliases::is_alias(std::string_view path) {
  for (; !path.empty(); path = fs::parent_of(path)) {
    const std::string_view folder = fs::parent_of(path);
    auto names = names_in_folder_.find(folder);
    if (names == names_in_folder_.end()) {
      const std::vector<std::string> listed = tree_.open(folder).names();
      names = names_in_folder_.emplace(folder, std::set<std::string, std::less<>>(listed.begin(), listed.end())).first;
    }
    if (!names->second.contains(tree_.open(folder).stored_name(fs::name_of(path)))) return true;
  }
  return false;
}

}  // namespace ptx::receiver
