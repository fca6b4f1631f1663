#include "receiver/inventory/inventory.hpp"

#include <algorithm>
#include <cerrno>
#include <map>
#include <tuple>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/fs/windows_names.hpp"
#include "receiver/disk/aliases.hpp"
#include "receiver/inventory/staging.hpp"

namespace ptx::receiver {
namespace {

constexpr std::uint64_t kBytesWorthAnEntry = 512;
constexpr std::uint64_t kRoundBytes = 256 * kMiB;

}  // namespace

Inventory::Inventory(const Job& job, Outcomes& outcomes)
    : job_(job), outcomes_(outcomes), targets_(job.listing.size()) {
  std::optional<fs::Confined> tree;
  if (job.destination.root() != nullptr) tree.emplace(*job.destination.root());
  if (job.destination.substitutes_names()) refuse_shared_substitutes();
  for (EntryIndex entry = 0; entry < job.listing.size(); ++entry) {
    job.session.stop().check();
    targets_[entry].in_checkpoint = job.listing[entry].is_in_save_folder();
    if (tree && outcomes.is_pending(entry)) outcomes.guard(entry, [&] { look_at(entry, *tree); });
  }
  if (tree) refuse_twins();
  for (EntryIndex entry = 0; entry < job.listing.size(); ++entry) {
    if (!outcomes.is_pending(entry)) continue;
    apply_earlier_outcome(entry);
    if (job.listing[entry].kind == EntryKind::skipped) {
      const Extras& extras = *job.listing[entry].extras;
      outcomes.settle(entry, extras.relist ? FileOutcome::changed : FileOutcome::unavailable, extras.problem);
    }
  }
  if (job.destination.is_claimed()) look_at_partials();
}

/// Of several entries that would be stored under one name, the one that needs no substitute gets it, or else the first.
void Inventory::refuse_shared_substitutes() {
  std::map<std::string, EntryIndex, std::less<>> substituted;
  const auto refuse = [&](EntryIndex entry) { outcomes_.settle(entry, FileOutcome::different, kAlias); };
  for (EntryIndex entry = 0; entry < job_.listing.size(); ++entry) {
    const Entry& listed = job_.listing[entry];
    std::string stored = fs::windows_path(listed.path);
    if (stored == listed.path || outcomes_.outcome(entry) == FileOutcome::unselected) continue;
    job_.destination.mention_substitutes(listed.path);
    if (!listed.is_folder() && !substituted.emplace(std::move(stored), entry).second) refuse(entry);
  }
  for (const Entry& listed : job_.listing.entries()) {
    if (const auto other = substituted.find(listed.path); other != substituted.end()) refuse(other->second);
  }
}

void Inventory::look_at(EntryIndex entry, fs::Confined& tree) {
  const std::string& path = job_.listing[entry].path;
  if (!absent_folder_.empty() && fs::is_beneath(path, absent_folder_)) return;
  try {
    targets_[entry].existing = tree.open(fs::parent_of(path)).status(fs::name_of(path));
  } catch (const fs::SystemError& error) {
    if (!error.is_absence()) throw;
    if (error.number() == ENOENT) {
      absent_folder_ = fs::parent_of(path);
    } else {
      outcomes_.settle(entry, FileOutcome::different,
                       {Reason::obstructed, "a file or link is in the place of a folder above it; move that away"});
    }
  }
}

/// A disk that folds names may answer to two entries with one file. It belongs to the entry that is spelt as it is, and
/// must not pass for a copy of the other, since it may be about to change.
void Inventory::refuse_twins() {
  std::vector<EntryIndex> present;
  for (EntryIndex entry = 0; entry < job_.listing.size(); ++entry) {
    const std::optional<fs::Status>& existing = targets_[entry].existing;
    if (existing && existing->kind != fs::Kind::directory) present.push_back(entry);
  }
  const auto identity = [&](EntryIndex entry) {
    const fs::Status& status = *targets_[entry].existing;
    return std::tuple(status.inode, status.size, status.mtime_ns);
  };
  const auto by_identity = [&](EntryIndex a, EntryIndex b) { return identity(a) < identity(b); };
  std::sort(present.begin(), present.end(), by_identity);

  Aliases aliases(*job_.destination.root());
  const auto is_alias = [&](EntryIndex entry) {
    bool alias = true;
    outcomes_.guard(entry, [&] { alias = aliases.is_alias(job_.listing[entry].path); });
    return alias;
  };
  for (auto first = present.begin(); first != present.end();) {
    const auto last = std::upper_bound(first, present.end(), *first, by_identity);
    const auto owners = last - first == 1 ? last : std::partition(first, last, is_alias);
    if (owners != last) {
      std::for_each(first, owners, [&](EntryIndex twin) { outcomes_.settle(twin, FileOutcome::different, kAlias); });
    }
    first = last;
  }
}

void Inventory::apply_earlier_outcome(EntryIndex entry) {
  const EarlierOutcome* earlier = job_.earlier(entry);
  if (earlier == nullptr || !earlier->seen || earlier->seen != SizeAndTime::of(targets_[entry].existing)) return;
  // A file that left the source after it arrived is no loss, unless the source had moved on to another version.
  const bool left_after_arriving = job_.listing[entry].reason() == Reason::vanished && is_held(earlier->outcome) &&
                                   job_.listing.header().phase == WatchPhase::single;
  if (left_after_arriving || (job_.same_version(entry, *earlier) && is_held(earlier->outcome))) {
    outcomes_.settle(entry, FileOutcome::identical);
  } else if (job_.same_version(entry, *earlier) && earlier->outcome == FileOutcome::different) {
    outcomes_.settle(entry, FileOutcome::different, kDiffers);
  }
}

void Inventory::look_at_partials() {
  const fs::Directory& partials = job_.destination.partials();
  std::set<std::string> names;
  for (const fs::Directory* folder : {&partials, &job_.destination.downloads()}) {
    for (std::string& name : folder->names()) names.insert(std::move(name));
  }
  if (names.size() <= 1) return;
  for (EntryIndex entry = 0; entry < job_.listing.size(); ++entry) {
    job_.session.stop().check();
    if (outcomes_.is_pending(entry)) outcomes_.guard(entry, [&] { look_at_partial(entry, names); });
    names.erase(Destination::partial_name(job_.listing[entry].path));
  }
  for (const std::string& name : names) {
    const std::optional<fs::Status> status = name.ends_with(".data1") ? partials.status(name) : std::nullopt;
    if (status && status->kind == fs::Kind::file) orphans_.push_back({name, status->size});
  }
}

void Inventory::look_at_partial(EntryIndex entry, const std::set<std::string>& names) {
  const Entry& listed = job_.listing[entry];
  if (listed.is_folder()) take_back_staged(job_, entry);
  if (listed.kind != EntryKind::file) return;
  const fs::Directory& partials = job_.destination.downloads();
  const std::string name = Destination::partial_name(listed.path);
  job_.destination.take_out(name);
  // A private name is the plain one and more, so it sorts right after it.
  if (const auto own = names.upper_bound(name); own != names.end() && own->starts_with(name)) {
    job_.destination.take_out(*own);
    partials.rename(*own, partials, name, fs::IfPresent::replace);
  }
  const std::string note = job_.pin_note(entry);
  const std::string_view pin = job_.pin_of(entry);
  if (pin != (names.contains(note) ? job_.destination.read_note(note) : "")) {
    // No hash could tell these bytes from the version that is wanted now.
    if (!pin.empty()) job_.destination.discard(name);
    job_.destination.discard(note);
  }
  const std::optional<fs::Status> status = partials.status(name);
  if (status && status->kind == fs::Kind::file) {
    targets_[entry].partial_bytes = status->size;
    targets_[entry].partial_allocated = status->allocated;
    targets_[entry].partial_in_use = true;
  } else if (status) {
    job_.destination.discard(name);
  }
}

void Inventory::defer_backlog() {
  const Listing& listing = job_.listing;
  std::uint64_t taken = 0;
  std::uint64_t of_checkpoints = 0;
  // Each round goes through the whole list, so a long list of small checkpoints cannot afford one for each.
  const std::uint64_t worth_a_round = listing.size() * kBytesWorthAnEntry;
  for (EntryIndex entry = 0; entry < listing.size();) {
    const bool checkpoint = listing[entry].kind == EntryKind::checkpoint;
    const Range group = checkpoint ? listing.subtree_of(entry) : Range{entry, entry + 1};
    std::uint64_t bytes = 0;
    bool failed_before = false;
    for (entry = group.begin; entry < group.end; ++entry) {
      const EarlierOutcome* earlier = job_.earlier(entry);
      failed_before = failed_before || (earlier != nullptr && job_.same_version(entry, *earlier) &&
                                        earlier->outcome >= FileOutcome::different && outcomes_.is_pending(entry));
      if (outcomes_.is_pending(entry) && !targets_[entry].existing) bytes += listing[entry].size;
    }
    // What failed last time is tried again beside the rest, and must not take its turn.
    if (bytes == 0 || failed_before) continue;
    if (checkpoint ? of_checkpoints != 0 && of_checkpoints + bytes > worth_a_round : taken >= kRoundBytes) {
      for_each_index({group}, [&](EntryIndex member) { outcomes_.settle(member, FileOutcome::deferred); });
    } else {
      (checkpoint ? of_checkpoints : taken) += bytes;
    }
  }
}

bool Inventory::lacks_anything() const {
  for (EntryIndex entry = 0; entry < job_.listing.size(); ++entry) {
    const std::optional<fs::Status>& existing = targets_[entry].existing;
    if (outcomes_.is_pending(entry) && (!existing || existing->size < job_.listing[entry].size)) return true;
  }
  return false;
}

}  // namespace ptx::receiver
