#include "common/model/filter.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/model/links.hpp"
#include "common/platform/paths.hpp"

namespace ptx {

namespace {

constexpr std::string_view kAnyFolders = "**";

std::vector<std::string> components_of(std::string_view path) {
  std::vector<std::string> components;
  while (!path.empty()) {
    const std::string_view name = fs::take_component(path);
    if (!name.empty() && name != ".") components.emplace_back(name);
  }
  return components;
}

/// Whether `glob` matches some start of `names`. Only the last ** ever needs to take more, so nothing recurses.
bool matches_start(const std::vector<std::string>& glob, const std::vector<std::string>& names) {
  std::optional<std::pair<std::size_t, std::size_t>> retry;
  std::size_t name = 0;
  for (std::size_t part = 0; part < glob.size();) {
    if (glob[part] == kAnyFolders) {
      retry = {++part, name};
    } else if (name < names.size() && platform::matches_glob(glob[part], names[name])) {
      ++part;
      ++name;
    } else if (retry && retry->second < names.size()) {
      part = retry->first;
      name = ++retry->second;
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace

Filter::Filter(const std::vector<std::string>& include, const std::vector<std::string>& exclude)
    : include_(compile(include)), exclude_(compile(exclude)) {}

std::vector<Filter::Glob> Filter::compile(const std::vector<std::string>& patterns) {
  std::vector<Glob> globs;
  globs.reserve(patterns.size());
  for (const std::string& pattern : patterns) {
    globs.push_back(components_of(pattern.starts_with('/') ? pattern : fs::join(kAnyFolders, pattern)));
  }
  return globs;
}

bool Filter::any_matches(const std::vector<Glob>& globs, std::string_view path) {
  if (globs.empty()) return false;
  const std::vector<std::string> names = components_of(path);
  return std::any_of(globs.begin(), globs.end(), [&](const Glob& glob) { return matches_start(glob, names); });
}

bool Filter::wants(std::string_view path) const {
  return !excludes(path) && (include_.empty() || any_matches(include_, path));
}

std::vector<bool> Filter::select(std::span<const Entry> entries, std::span<const EntryIndex> archives) const {
  std::vector<bool> selected(entries.size());
  for (std::size_t i = 0; i < entries.size(); ++i) {
    selected[i] = entries[i].problem().may_hide_files ? !excludes(entries[i].path) : wants(entries[i].path);
  }
  if (include_.empty()) return selected;

  if (std::none_of(archives.begin(), archives.end(), [&](EntryIndex index) { return selected[index]; })) {
    for (const EntryIndex index : archives) selected[index] = !excludes(entries[index].path);
  }
  select_link_targets(entries, selected);
  std::unordered_set<std::string_view> needed_folders;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    auto above = selected[i] ? fs::parent_of(entries[i].path) : "";
    while (!above.empty() && needed_folders.insert(above).second) above = fs::parent_of(above);
  }
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (entries[i].is_folder() && needed_folders.contains(entries[i].path)) selected[i] = true;
  }
  return selected;
}

/// In a Hugging Face cache, every file with a telling name is a link to a blob.
void Filter::select_link_targets(std::span<const Entry> entries, std::vector<bool>& selected) const {
  std::vector<std::size_t> links;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (selected[i] && entries[i].kind == EntryKind::link) links.push_back(i);
  }
  if (links.empty()) return;
  std::unordered_map<std::string_view, std::size_t> candidates;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (!selected[i] && !entries[i].is_folder()) candidates.emplace(entries[i].path, i);
  }
  while (!links.empty()) {
    const Entry& link = entries[links.back()];
    links.pop_back();
    const auto target = candidates.find(path_named_by(link.path, link.target()).value_or(""));
    if (target == candidates.end() || selected[target->second] || excludes(target->first)) continue;
    selected[target->second] = true;
    if (entries[target->second].kind == EntryKind::link) links.push_back(target->second);
  }
}

GlobAudit::GlobAudit(const std::vector<std::string>& include, const std::vector<std::string>& exclude) {
  for (const std::string& glob : include) suspects_.push_back({"--include " + quote(glob), Filter({glob}, {})});
  for (const std::string& glob : exclude) suspects_.push_back({"--exclude " + quote(glob), Filter({glob}, {})});
}

void GlobAudit::see(std::string_view path) {
  if (example_.find('/') == std::string::npos) example_ = path;
  std::erase_if(suspects_, [&](const Suspect& suspect) { return suspect.filter.wants(path); });
}

std::vector<std::string> GlobAudit::complaints() const {
  std::vector<std::string> complaints;
  complaints.reserve(suspects_.size());
  for (const Suspect& suspect : suspects_) {
    complaints.push_back(
        cat(suspect.as_given, " has no effect. Globs match paths as they arrive, such as ", quote(example_)));
  }
  return complaints;
}

}  // namespace ptx
