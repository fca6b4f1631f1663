#include "receiver/sources/store_paths.hpp"

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/model/limits.hpp"

namespace ptx::receiver {

std::string stand_in_for(std::string_view path) {
  constexpr std::size_t kShownBytes = 60;  // Escaping makes at most four times as many.
  constexpr int kShownNames = 12;
  std::string stand_in;
  for (int depth = 0; depth < kShownNames && !path.empty(); ++depth) {
    const std::string_view name = fs::take_component(path);
    const bool fit = name.size() <= 4 * kShownBytes && !fault_in_path(name);
    stand_in = fs::join(stand_in, fit ? std::string(name) : cat('(', printable(name.substr(0, kShownBytes)), ')'));
  }
  return stand_in;
}

void PathSpace::add_folder(std::string_view path) {
  while (!path.empty() && folders_.emplace(path).second) path = fs::parent_of(path);
}

bool PathSpace::is_at_or_beneath_a_file(std::string_view path) const {
  for (; !path.empty(); path = fs::parent_of(path)) {
    if (files_.contains(std::string(path))) return true;
  }
  return false;
}

bool PathSpace::claim(const std::string& path) {
  if (folders_.contains(path) || is_at_or_beneath_a_file(path)) return false;
  add_folder(fs::parent_of(path));
  files_.insert(path);
  return true;
}

std::string PathSpace::claim_near(const std::string& path) {
  if (claim(path)) return path;
  std::string stem = stand_in_for(path);
  while (is_at_or_beneath_a_file(fs::parent_of(stem))) stem.resize(fs::parent_of(stem).size());
  for (;;) {
    std::string near = cat(stem, " (clash ", ++clashes_, ')');
    if (claim(near)) return near;
  }
}

}  // namespace ptx::receiver
