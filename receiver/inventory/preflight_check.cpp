#include "receiver/inventory/preflight_check.hpp"

#include <algorithm>
#include <cerrno>

#include "common/fs/path.hpp"

namespace ptx::receiver {

PreflightCheck::PreflightCheck(const Job& job, Outcomes& outcomes, const Inventory& inventory)
    : job_(job), inventory_(inventory), counted_(job.listing.size()) {
  if (!job.destination.is_claimed()) return;
  free_at_start_ = job.destination.root()->free_space();
  constexpr std::uint16_t kOwnerMayAdd = 0300;
  for (const Entry& entry : job.listing.entries()) {
    if (entry.is_folder() && (entry.mode & kOwnerMayAdd) != kOwnerMayAdd) opened_up_.insert(entry.path);
  }
  for (EntryIndex entry = 0; entry < job.listing.size(); ++entry) {
    job.session.stop().check();
    if (!outcomes.is_pending(entry) || !is_sure_to_be_written(entry)) continue;
    outcomes.guard(entry, [&] {
      const std::optional<Problem> reason = obstacle(entry);
      reason ? outcomes.settle(entry, FileOutcome::unwritable, *reason) : count(entry);
    });
  }
  check_space();
}

bool PreflightCheck::is_sure_to_be_written(EntryIndex entry) const {
  const Entry& listed = job_.listing[entry];
  const Target& target = inventory_[entry];
  if (listed.is_folder()) return false;
  if (!target.existing) return true;
  if (!job_.session.options().overwrite || !target.has_file() || target.has_file_of(listed.size)) return false;
  const WholeFileCheck* check = job_.source.whole_file_check(entry);
  return check == nullptr || !check->is_packed();
}

std::optional<Problem> PreflightCheck::obstacle(EntryIndex entry) {
  if (auto limit = job_.destination.limit_against(job_.listing[entry].path, job_.listing[entry].size))
    return Problem{Reason::unwritable, *std::move(limit)};
  const std::lock_guard lock(mutex_);
  const int refusal = look_at(fs::parent_of(job_.listing[entry].path)).refusal;
  return refusal == 0 ? std::nullopt : std::optional(explain_refusal(refusal));
}

PreflightCheck::Folder PreflightCheck::look_at(std::string_view path) {
  if (const auto known = folders_.find(path); known != folders_.end()) return known->second;
  Folder folder = path.empty() ? Folder{.exists = true} : look_at(fs::parent_of(path));
  fs::Confined tree(*job_.destination.root());
  const fs::Directory* directory = folder.exists ? tree.find(path) : nullptr;
  folder.exists = directory != nullptr;
  if (directory != nullptr) folder.refusal = directory->refusal_to_take_from(job_.destination.partials());
  if (folder.refusal == EACCES && folder.exists && opened_up_.contains(path)) folder.refusal = 0;
  return folders_[path] = folder;
}

void PreflightCheck::reserve(EntryIndex entry) {
  const std::lock_guard lock(mutex_);
  count(entry);
  check_space();
}

void PreflightCheck::count(EntryIndex entry) {
  if (counted_[entry]) return;
  counted_[entry] = true;
  const Target& target = inventory_[entry];
  const Entry& listed = job_.listing[entry];
  const std::uint64_t size = listed.size - std::min(listed.size, listed.extras->holes);
  // A file that is completed or replaced is there twice until the swap.
  const std::uint64_t to_write = size - std::min(size, target.partial_allocated);
  const std::uint64_t freed = std::min(to_write, target.has_file() ? target.existing->size : 0);
  growth_ += to_write - freed;
  largest_replaced_ = std::max(largest_replaced_, freed);
}

void PreflightCheck::check_space() const {
  job_.destination.require_space(growth_ + largest_replaced_, free_at_start_);
}

}  // namespace ptx::receiver
