#include "sender/source/snapshot_source.hpp"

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

}  // namespace ptx::sender
