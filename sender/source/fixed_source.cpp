#include "sender/source/fixed_source.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "sender/source/chunk_reader.hpp"

namespace ptx::sender {
namespace {

constexpr Duration kQuietTime = 1s;
constexpr int kMostWaitsForQuiet = 8;
/// A look this recent stands, which spares a large tree a second pass right after its scan.
constexpr Duration kFreshFor = 500ms;

/// Nothing if no regular file is there. One that cannot be examined counts as unchanged, and its read will say why.
std::optional<fs::Status> look_at(const SourceFile& file) {
  try {
    const std::optional<fs::Status> status = fs::status_of(file.disk_path());
    return status && status->kind == fs::Kind::file ? status : std::nullopt;
  } catch (const fs::SystemError&) {
    return file.listed();
  }
}

std::unordered_map<std::string_view, EntryIndex> index_by_path(const Listing& listing) {
  std::unordered_map<std::string_view, EntryIndex> index(listing.size());
  for (EntryIndex i = 0; i < listing.size(); ++i) index.emplace(listing[i].path, i);
  return index;
}

/// Whether a scan's `found` should take the place of `listed`. What may have entries beneath it stays a folder, and a
/// link moves only when all that it could lead to is taken in too.
bool supersedes(const Entry& found, Entry listed, bool takes_everything) {
  if (listed.kind == EntryKind::link && !takes_everything) return false;
  listed.revision = found.revision;
  return found != listed && (found.is_folder() || !listed.is_folder());
}

}  // namespace

struct FixedSource::Change {
  EntryIndex entry = 0;
  std::optional<fs::Status> status;
  bool quiet = false;
};

FixedSource::FixedSource(const std::vector<Root>& roots, const RunId& run, std::uint32_t chunk_size, Session& session)
    : roots_(roots), session_(session), afterlook_(roots) {
  Scan found = scan(roots, session, session.stop());
  for (const std::string& complaint : found.glob_complaints) session.notice(Severity::warning, complaint);
  if (found.entries.empty()) throw Error(ErrorKind::usage, "--include and --exclude leave nothing to send. Check them");
  if (chunk_size == 0) chunk_size = chunk_size_for(Tally::of(found.entries).bytes);
  first_scan_size_ = found.entries.size();
  offer({.run = run, .chunk_size = chunk_size}, std::move(found));
}

void FixedSource::offer(const ListingHeader& header, Scan all) {
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  snapshot_ = std::make_shared<const Snapshot>(
      Snapshot{Listing(header, std::move(all.entries)), std::move(all.files), now.count()});
  looked_at_ = session_.clock().now();
}

void FixedSource::look_for_more() {
  const std::lock_guard lock(mutex_);
  afterlook_ = Afterlook(roots_);
  if (session_.clock().now() - looked_at_ >= kFreshFor) intake_ = Intake::everything;
}

bool FixedSource::disowns(const Snapshot& snapshot, const Receipt& receipt, const Stop& stop) {
  const std::lock_guard lock(mutex_);
  if (!afterlook_.finds_unfinished(snapshot, receipt, stop)) return false;
  intake_ = std::max(intake_, Intake::rest_of_folders);
  looked_at_ = {};
  return true;
}

std::shared_ptr<const Snapshot> FixedSource::latest(const Stop& stop) {
  const std::lock_guard lock(mutex_);
  std::vector<Change> changes = find_changes(stop);
  await_disk(changes, stop);
  if (!changes.empty()) await_quiet(changes, stop);
  Scan additions = find_additions(stop);
  if (!changes.empty() || !additions.entries.empty()) relist(changes, std::move(additions), stop);
  intake_ = Intake::nothing;
  return snapshot_;
}

/// What is new, and what has changed among the entries that are no files.
Scan FixedSource::find_additions(const Stop& stop) const {
  if (intake_ == Intake::nothing) return {};
  const auto listed = index_by_path(snapshot_->listing);
  Scan found = scan(roots_, session_, stop, [&](std::string_view path) {
    const auto known = listed.find(path);
    return known != listed.end() && snapshot_->files[known->second] != nullptr;
  });
  const bool everything = intake_ == Intake::everything;
  Scan additions;
  std::unordered_set<std::string_view> new_folders;
  for (std::size_t i = 0; i < found.entries.size(); ++i) {
    const Entry& entry = found.entries[i];
    const auto known = listed.find(entry.path);
    const bool wanted = known != listed.end() ? supersedes(entry, snapshot_->listing[known->second], everything)
                                              : everything || afterlook_.completes_a_save(entry) ||
                                                    new_folders.contains(fs::parent_of(entry.path));
    if (!wanted) continue;
    if (entry.is_folder() && (known == listed.end() || !snapshot_->listing[known->second].is_folder())) {
      new_folders.insert(entry.path);
    }
    additions.add(entry, std::move(found.files[i]));
  }
  return additions;
}

std::vector<FixedSource::Change> FixedSource::find_changes(const Stop& stop) const {
  const bool fresh = session_.clock().now() - looked_at_ < kFreshFor;
  std::vector<Change> changes;
  for (EntryIndex i = 0; i < snapshot_->listing.size(); ++i) {
    const std::shared_ptr<SourceFile>& file = snapshot_->files[i];
    if (!file) continue;
    stop.check();
    // A file that has vanished stays in the snapshot as skipped, in case it comes back.
    const bool was_gone = snapshot_->listing[i].kind == EntryKind::skipped;
    const bool troubled = file->trouble().has_value();
    if ((fresh || afterlook_.is_settled(i)) && !troubled) continue;
    const std::optional<fs::Status> status = look_at(*file);
    const bool same = status ? !was_gone && !troubled && status->unchanged_since(file->listed()) : was_gone;
    if (!same) changes.push_back({i, status});
  }
  return changes;
}

/// A mount that fails for some seconds must not use up all of a receiver's rounds.
void FixedSource::await_disk(const std::vector<Change>& changes, const Stop& stop) const {
  const bool failing = std::any_of(changes.begin(), changes.end(), [&](const Change& change) {
    const std::optional<Trouble> trouble = snapshot_->files[change.entry]->trouble();
    return trouble && trouble->disk_may_recover;
  });
  if (failing) session_.clock().sleep(session_.stall_timeout(), stop);
}

void FixedSource::await_quiet(std::vector<Change>& changes, const Stop& stop) const {
  bool all_quiet = false;
  for (int waits = 0; !all_quiet && waits < kMostWaitsForQuiet; ++waits) {
    session_.clock().sleep(kQuietTime, stop);
    all_quiet = true;
    for (Change& change : changes) {
      const SourceFile& file = *snapshot_->files[change.entry];
      const std::optional<fs::Status> now = look_at(file);
      const bool grew = now && change.status && now->size > change.status->size;
      const bool still = now ? change.status && now->unchanged_since(*change.status) : !change.status;
      change = {change.entry, now, still || (grew && file.is_log())};
      all_quiet = all_quiet && change.quiet;
    }
  }
}

void FixedSource::relist(const std::vector<Change>& changes, Scan additions, const Stop& stop) {
  const Listing& old = snapshot_->listing;
  Scan all{{old.entries().begin(), old.entries().end()}, snapshot_->files};
  ++revision_;
  for (const Change& change : changes) apply(change, all, stop);
  const auto listed = index_by_path(old);
  for (std::size_t i = 0; i < additions.entries.size(); ++i) {
    Entry& entry = additions.entries[i];
    entry.revision = revision_;
    if (const auto known = listed.find(entry.path); known != listed.end()) {
      all.entries[known->second] = std::move(entry);
      all.files[known->second] = std::move(additions.files[i]);
    } else {
      all.add(std::move(entry), std::move(additions.files[i]));
    }
  }
  if (intake_ == Intake::everything) forget_passing_files(all);
  offer(old.header(), std::move(all));
}

/// A file that came after the start, and left before this receiver began, is not missed.
void FixedSource::forget_passing_files(Scan& all) const {
  std::size_t kept = first_scan_size_;
  for (std::size_t i = kept; i < all.entries.size(); ++i) {
    if (all.files[i] && all.entries[i].kind == EntryKind::skipped) continue;
    std::swap(all.entries[kept], all.entries[i]);
    std::swap(all.files[kept++], all.files[i]);
  }
  all.entries.resize(kept);
  all.files.resize(kept);
}

void FixedSource::apply(const Change& change, Scan& all, const Stop& stop) const {
  Entry& entry = all.entries[change.entry];
  std::shared_ptr<SourceFile>& file = all.files[change.entry];
  entry = change.status ? file_entry(entry.path, *change.status) : skipped_entry(entry.path, kVanished.reason);
  entry.revision = revision_;
  file = std::make_shared<SourceFile>(file->disk_path(), change.status.value_or(file->listed()));
  if (!change.status) return;
  if (!change.quiet || afterlook_.is_restless(entry.path)) {
    file->set_trouble(kChanged);
  } else if (file->is_log()) {
    try {
      ChunkReader(session_.clock(), stop, snapshot_->listing.chunk_size()).pin(file);
    } catch (const Unreadable& error) {
      session_.notice(Severity::detail, cat(quote(entry.path), ": ", error.what()));
    }
  }
}

}  // namespace ptx::sender
