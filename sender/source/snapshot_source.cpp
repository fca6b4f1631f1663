#include "sender/source/snapshot_source.hpp"

#include <algorithm>

namespace ptx::sender {

std::vector<FileReport> Snapshot::problems(const Receipt& receipt) const {
  std::vector<FileReport> reports;
  for (EntryIndex i = 0; i < listing.size(); ++i) {
    const Entry& entry = listing[i];
    std::optional<Trouble> trouble = files[i] ? files[i]->trouble() : std::nullopt;
    if (entry.kind == EntryKind::skipped) trouble = Trouble{entry.problem()};
    if (!trouble || contains(receipt.held, i) || contains(receipt.declined, i)) continue;
    reports.push_back(make_report(entry.path, entry.size, FileStatus::undelivered, trouble->problem));
  }
  return reports;
}

std::unordered_map<std::string_view, EntryIndex> Snapshot::by_path() const {
  std::unordered_map<std::string_view, EntryIndex> places(listing.size());
  for (EntryIndex index = 0; index < listing.size(); ++index) places.emplace(listing[index].path, index);
  return places;
}

bool Snapshot::has_trouble(bool Trouble::* kind) const {
  return std::any_of(files.begin(), files.end(), [&](const std::shared_ptr<SourceFile>& file) {
    const std::optional<Trouble> trouble = file ? file->trouble() : std::nullopt;
    return trouble && (*trouble).*kind;
  });
}

}  // namespace ptx::sender
