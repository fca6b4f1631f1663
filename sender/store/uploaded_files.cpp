#include "sender/store/uploaded_files.hpp"

namespace ptx::sender {

void UploadedFiles::add(const Entry& entry, const Outcome& outcome) {
  Latest& latest = latest_[entry.path];
  OwnVersion own = outcome.kept ? OwnVersion{outcome.kept->original} : latest.own;
  if (outcome.content) own = {outcome.content->version};
  latest = {entry.revision, entry.kind, outcome.status, outcome.relist, entry.size, own};
  bytes_reused_ += outcome.bytes_reused;
  if (is_held(outcome.status) || outcome.status == FileStatus::missing) {
    problems_.erase(entry.path);
  } else {
    problems_[entry.path] = make_report(entry.path, entry.size, outcome.status, outcome.problem);
  }
}

std::optional<FileStatus> UploadedFiles::status_of(const Entry& entry) const {
  const auto found = latest_.find(entry.path);
  if (found == latest_.end()) return std::nullopt;
  const Latest& latest = found->second;
  const bool same_version = latest.revision == entry.revision || entry.kind == EntryKind::skipped;
  const bool current = same_version && latest.kind == entry.kind && !latest.relist;
  return current ? std::optional(latest.status) : std::nullopt;
}

UploadedFiles::OwnVersion UploadedFiles::own_version_of(const std::string& path) const {
  const auto found = latest_.find(path);
  return found == latest_.end() ? OwnVersion() : found->second.own;
}

Receipt UploadedFiles::receipt_for(const Listing& listing, const Ranges& doubtful) const {
  Receipt receipt{.bytes_reused = bytes_reused_};
  for (EntryIndex index = 0; index < listing.size(); ++index) {
    const std::optional<FileStatus> status = status_of(listing[index]);
    if (!status || status == FileStatus::different) receipt.verdict = Verdict::incomplete;
    if (!status) continue;
    extend(is_held(*status) && !contains(doubtful, index) ? receipt.held : receipt.declined, index);
    if (is_held(*status)) receipt.tally.add(listing[index]);
  }
  return receipt;
}

Result UploadedFiles::result() const {
  Tally tally;
  for (const auto& [path, latest] : latest_) {
    if (!problems_.contains(path)) tally.add({.kind = latest.kind, .size = latest.size});
  }
  Result result{.files = tally.files, .bytes = tally.bytes, .bytes_reused = bytes_reused_};
  for (const auto& [path, problem] : problems_) result.problems.push_back(problem);
  return result;
}

}  // namespace ptx::sender
