#include "common/checkpoint/notes.hpp"

#include "common/checkpoint/layout.hpp"
#include "common/fs/path.hpp"
#include "common/model/filter.hpp"

namespace ptx::checkpoint {

void declare_checkpoints(std::span<Entry> entries, const std::vector<std::string>& globs) {
  if (globs.empty()) return;
  const Filter filter(globs, {});
  for (Entry& entry : entries) {
    const std::string_view name = fs::name_of(entry.path);
    const std::string_view parent = fs::parent_of(entry.path);
    if (!filter.wants(entry.path) || (!parent.empty() && filter.wants(parent))) continue;
    if (!entry.is_folder() && (is_log(name) || is_pointer(name))) continue;
    if (entry.kind == EntryKind::file || entry.is_folder()) entry.extras.set(&Extras::declared, true);
  }
}

}  // namespace ptx::checkpoint
