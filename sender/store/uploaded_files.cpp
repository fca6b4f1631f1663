#include "sender/store/uploaded_files.hpp"

namespace ptx::sender {

void UploadedFiles::add(const Entry& entry, const Outcome& outcome) {
  const std::lock_guard lock(mutex_);
  if (!status_of(entry)) bytes_reused_ += outcome.bytes_reused;
  Latest& latest = latest_[entry.path] = {entry, outcome.status, outcome.relist};
  latest.entry.path = {};
  if (is_held(outcome.status) || outcome.status == FileStatus::missing) {
    problems_.erase(entry.path);
  } else {
    problems_[entry.path] = make_report(entry.path, entry.size, outcome.status, outcome.problem);
  }
}

std::optional<FileStatus> UploadedFiles::status_of(const Entry& entry) const {
  const std::lock_guard lock(mutex_);
  const auto found = latest_.find(entry.path);
  if (found == latest_.end()) return std::nullopt;
  const Latest& latest = found->second;
  // Only a file gets a new revision when it changes.
  const bool same_version =
      entry.kind == EntryKind::file ? latest.entry.revision == entry.revision : latest.entry.target() == entry.target();
  return same_version && latest.entry.kind == entry.kind && !latest.relist ? std::optional(latest.status)
                                                                           : std::nullopt;
}

bool UploadedFiles::is_done(const Entry& entry) const {
  const std::lock_guard lock(mutex_);
  if (!status_of(entry)) return false;
  const SharedSave& before = latest_.at(entry.path).entry.save;
  return !entry.save || (before && before->fault == entry.save->fault && before->key == entry.save->key);
}

Receipt UploadedFiles::receipt_for(const Listing& listing, const std::vector<bool>& doubtful) const {
  const std::lock_guard lock(mutex_);
  Receipt receipt{.bytes_reused = bytes_reused_};
  for (EntryIndex index = 0; index < listing.size(); ++index) {
    const std::optional<FileStatus> status = status_of(listing[index]);
    if (!status || status == FileStatus::different) receipt.verdict = Verdict::incomplete;
    if (!status) continue;
    extend(is_held(*status) && (doubtful.empty() || !doubtful[index]) ? receipt.held : receipt.declined, index);
    if (is_held(*status)) receipt.tally.add(listing[index]);
  }
  return receipt;
}

Result UploadedFiles::result() const {
  const std::lock_guard lock(mutex_);
  Tally tally;
  for (const auto& [path, latest] : latest_) {
    if (!problems_.contains(path)) tally.add(latest.entry);
  }
  Result result{.files = tally.files, .bytes = tally.bytes, .bytes_reused = bytes_reused_};
  for (const auto& [path, problem] : problems_) result.problems.push_back(problem);
  return result;
}

}  // namespace ptx::sender
