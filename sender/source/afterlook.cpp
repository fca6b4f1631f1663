#include "sender/source/afterlook.hpp"

#include <algorithm>

#include "common/fs/path.hpp"

namespace ptx::sender {
namespace {

constexpr unsigned kMostFindings = 3;
/// What had rested this long when it was listed was finished, and a later write makes a new version of it.
constexpr std::chrono::nanoseconds kLongestPause = 1min;
constexpr std::chrono::nanoseconds kLongestSave = 10min;

bool was_fresh(const Snapshot& snapshot, EntryIndex index) {
  return snapshot.listing[index].mtime_ns >= snapshot.listed_at_ns - kLongestPause.count();
}

/// Nothing if it has gone or the disk fails. Either way it has arrived as it was read, and no more can be learned.
std::optional<fs::Status> look_at(const std::string& disk_path) {
  try {
    return fs::status_of(disk_path);
  } catch (const fs::SystemError&) {
    return std::nullopt;
  }
}

}  // namespace

bool Afterlook::finds_unfinished(const Snapshot& snapshot, const Receipt& receipt, const Stop& stop) {
  if (findings_ == kMostFindings) return false;
  const Listing& listing = snapshot.listing;
  bool found = false;
  settled_.clear();
  for (EntryIndex index = 0; index < listing.size(); ++index) {
    stop.check();
    if (listing[index].kind != EntryKind::file || !contains(receipt.held, index)) continue;
    if (look_at_file(snapshot, index)) {
      ++times_unfinished_[listing[index].path];
      found = true;
    } else {
      extend(settled_, index);
    }
  }
  for (EntryIndex index = 0; index < listing.size(); ++index) {
    stop.check();
    const Entry& entry = listing[index];
    if (!entry.is_folder() || !contains(receipt.held, index)) continue;
    if (was_fresh(snapshot, index)) note_save(entry.path, entry.mtime_ns);
    found = found || (saves_.contains(entry.path) && has_new_names(entry));
  }
  if (found) ++findings_;
  return found;
}

/// Returns whether it was unfinished. A file that was fresh, or had to be listed again, shows a save in its folder.
bool Afterlook::look_at_file(const Snapshot& snapshot, EntryIndex index) {
  const Entry& entry = snapshot.listing[index];
  const SourceFile& file = *snapshot.files[index];
  const bool fresh = was_fresh(snapshot, index);
  if ((!fresh && entry.revision == 0) || file.is_log()) return false;
  const std::optional<fs::Status> now = fresh ? look_at(file.disk_path()) : std::nullopt;
  note_save(fs::parent_of(entry.path), now ? now->mtime_ns : entry.mtime_ns);
  return now && !now->unchanged_since(file.listed());
}

bool Afterlook::has_new_names(const Entry& folder) const {
  const std::optional<fs::Status> now = look_at(disk_path_of(roots_, folder.path));
  return now && now->mtime_ns != folder.mtime_ns;
}

void Afterlook::note_save(std::string_view folder, std::int64_t at_ns) {
  std::int64_t& last_write = saves_.try_emplace(std::string(folder), at_ns).first->second;
  last_write = std::max(last_write, at_ns);
}

bool Afterlook::is_restless(const std::string& path) const {
  const auto times = times_unfinished_.find(path);
  return times != times_unfinished_.end() && times->second == kMostFindings;
}

bool Afterlook::completes_a_save(const Entry& entry) const {
  const auto save = saves_.find(fs::parent_of(entry.path));
  if (save == saves_.end()) return false;
  // What was skipped has no time, and must not go unnamed.
  return entry.kind == EntryKind::skipped ||
         (entry.mtime_ns > save->second - kLongestSave.count() && entry.mtime_ns < save->second + kLongestSave.count());
}

}  // namespace ptx::sender
