#include "sender/afterlook.hpp"

#include <algorithm>

#include "common/fs/path.hpp"

namespace ptx::sender {
namespace {

constexpr unsigned kMostFindings = 3;
/// What had rested this long when it was listed was finished, and a later write makes a new version of it.
constexpr std::chrono::nanoseconds kLongestPause = 1min;
constexpr std::chrono::nanoseconds kLongestSave = 10min;

}  // namespace

bool Afterlook::has_moved(const Snapshot& snapshot, EntryIndex index) const {
  const Entry& entry = snapshot.listing[index];
  const std::shared_ptr<SourceFile>& file = snapshot.files[index];
  if (file && file->is_log()) return false;
  try {
    const std::optional<fs::Status> now = fs::status_of(file ? file->disk_path() : disk_path_of(roots_, entry.path));
    return !now || (file ? !now->unchanged_since(file->listed()) : now->mtime_ns != entry.mtime_ns);
  } catch (const fs::SystemError&) {
    return false;  // It has arrived as it was read, and a failing disk tells nothing more.
  }
}

bool Afterlook::finds_unfinished(const Snapshot& snapshot, const Receipt& receipt, const Stop& stop) {
  bool found = false;
  for (const Range& range : receipt.held) {
    for (EntryIndex index = range.begin; index < std::min(range.end, snapshot.listing.size()); ++index) {
      stop.check();
      const Entry& entry = snapshot.listing[index];
      const bool writable = entry.kind == EntryKind::file || entry.is_folder();
      if (!writable || entry.mtime_ns < snapshot.listed_at_ns - kLongestPause.count()) continue;
      if (is_restless(entry.path) || !has_moved(snapshot, index)) continue;
      Finding& finding = findings_[entry.path];
      finding = {finding.count + 1, snapshot.listed_at_ns};
      found = true;
    }
  }
  return found;
}

bool Afterlook::is_restless(const std::string& path) const {
  const auto finding = findings_.find(path);
  return finding != findings_.end() && finding->second.count == kMostFindings;
}

bool Afterlook::completes_a_folder(const Entry& entry) const {
  const auto finding = findings_.find(fs::parent_of(entry.path));
  if (finding == findings_.end()) return false;
  return !entry.is_folder() || entry.mtime_ns < finding->second.listed_at_ns + kLongestSave.count();
}

}  // namespace ptx::sender
