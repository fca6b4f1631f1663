#include "sender/fixed_supply.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "sender/chunk_reader.hpp"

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

}  // namespace

struct FixedSupply::Change {
  EntryIndex entry = 0;
  std::optional<fs::Status> status;
  bool quiet = false;
};

FixedSupply::FixedSupply(const std::vector<Root>& roots, const RunId& run, std::uint32_t chunk_size, Session& session)
    : session_(session) {
  Scan found = scan(roots, session, session.stop());
  for (const std::string& complaint : found.glob_complaints) session.notice(Severity::warning, complaint);
  if (found.entries.empty()) throw Error(ErrorKind::usage, "--include and --exclude leave nothing to send. Check them");
  if (chunk_size == 0) chunk_size = chunk_size_for(Tally::of(found.entries).bytes);
  snapshot_ = std::make_shared<const Snapshot>(
      Snapshot{Listing({.run = run, .chunk_size = chunk_size}, std::move(found.entries)), std::move(found.files)});
  looked_at_ = session.clock().now();
}

std::shared_ptr<const Snapshot> FixedSupply::latest(const Stop& stop) {
  const std::lock_guard lock(mutex_);
  std::vector<Change> changes = find_changes(stop);
  if (!changes.empty()) {
    await_disk(changes, stop);
    await_quiet(changes, stop);
    snapshot_ = relist(changes, stop);
    looked_at_ = session_.clock().now();
  }
  return snapshot_;
}

std::vector<FixedSupply::Change> FixedSupply::find_changes(const Stop& stop) const {
  const bool fresh = session_.clock().now() - looked_at_ < kFreshFor;
  std::vector<Change> changes;
  for (EntryIndex i = 0; i < snapshot_->listing.size(); ++i) {
    const std::shared_ptr<SourceFile>& file = snapshot_->files[i];
    if (!file) continue;
    stop.check();
    // A file that has vanished stays in the snapshot as skipped, in case it comes back.
    const bool was_gone = snapshot_->listing[i].kind == EntryKind::skipped;
    const bool troubled = file->trouble().has_value();
    if (fresh && !troubled) continue;
    const std::optional<fs::Status> status = look_at(*file);
    const bool same = status ? !was_gone && !troubled && status->unchanged_since(file->listed()) : was_gone;
    if (!same) changes.push_back({i, status});
  }
  return changes;
}

/// A mount that fails for some seconds must not use up all of a receiver's rounds.
void FixedSupply::await_disk(const std::vector<Change>& changes, const Stop& stop) const {
  const bool failing = std::any_of(changes.begin(), changes.end(), [&](const Change& change) {
    const std::optional<Trouble> trouble = snapshot_->files[change.entry]->trouble();
    return trouble && trouble->disk_may_recover;
  });
  if (failing) session_.clock().sleep(session_.stall_timeout(), stop);
}

void FixedSupply::await_quiet(std::vector<Change>& changes, const Stop& stop) const {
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

std::shared_ptr<const Snapshot> FixedSupply::relist(const std::vector<Change>& changes, const Stop& stop) const {
  const Listing& old = snapshot_->listing;
  std::vector<Entry> entries(old.entries().begin(), old.entries().end());
  std::vector<std::shared_ptr<SourceFile>> files = snapshot_->files;
  ChunkReader reader(session_.clock(), stop, old.chunk_size());
  for (const auto& [index, status, quiet] : changes) {
    Entry& entry = entries[index];
    std::shared_ptr<SourceFile>& file = files[index];
    entry = status ? file_entry(entry.path, *status) : skipped_entry(entry.path, kVanished.reason);
    entry.revision = old[index].revision + 1;
    file = std::make_shared<SourceFile>(file->disk_path(), status.value_or(file->listed()));
    if (!status) continue;
    if (!quiet) {
      file->set_trouble(kChanged);
    } else if (file->is_log()) {
      try {
        reader.pin(file);
      } catch (const Unreadable& error) {
        session_.notice(Severity::detail, cat(quote(entry.path), ": ", error.what()));
      }
    }
  }
  return std::make_shared<const Snapshot>(Snapshot{Listing(old.header(), std::move(entries)), std::move(files)});
}

}  // namespace ptx::sender
