#include "receiver/disk/committer.hpp"

#include <cerrno>
#include <utility>

#include "common/checkpoint/layout.hpp"
#include "common/fs/path.hpp"

namespace ptx::receiver {
namespace {

/// From this many files or folders on, one sync of the whole disk beats a sync of each.
constexpr std::size_t kManyToSync = 16;

}  // namespace

bool Committer::may_share_sync(std::size_t count) {
  if (count < kManyToSync) return false;
  if (!shared_sync_works_) shared_sync_works_ = root_.sync_whole_disk();
  return *shared_sync_works_;
}

void Committer::sync(const fs::File& file) const {
  if (!shares_sync_) file.sync();
}

void Committer::sync_data() const {
  if (shares_sync_ && !root_.sync_whole_disk()) throw fs::SystemError(EIO, "sync", root_.handle().name());
  root_.flush_disk();
}

void Committer::set_aside(const fs::Directory& folder, std::string_view path) const {
  const std::string_view name = fs::name_of(path);
  auto time = std::chrono::system_clock::now();
  while (!folder.rename(name, folder, replaced_name(name, time), fs::IfPresent::refuse)) time += 1s;
  session_.notice(Severity::warning, NoticeCode::version_kept, explain_kept_version(path, replaced_name(name, time)));
}

bool Committer::vacate(std::string_view path, const fs::Status& occupant, Replacement replacement) {
  const fs::Directory& folder = tree_->create(fs::parent_of(path));
  const std::optional<fs::Status> now = folder.status(fs::name_of(path));
  if (!now) return true;
  if (!now->unchanged_since(occupant)) return false;
  replacement == Replacement::keep_both ? set_aside(folder, path) : folder.remove(fs::name_of(path));
  note_name(path);
  return true;
}

void Committer::set_aside_strays(std::string_view folder,
                                 const std::function<bool(const std::string&, const fs::Status&)>& is_stray) {
  for (const std::string& name : tree_->open(folder).names()) {
    if (!checkpoint::holds_tensors(name) && !name.ends_with(".index.json")) continue;
    const std::string path = fs::join(folder, name);
    if (const std::optional<fs::Status> status = tree_->status(path); status && is_stray(path, *status))
      std::ignore = vacate(path, *status, Replacement::keep_both);
  }
}

bool Committer::move(const fs::Directory& from, std::string_view name, std::string_view path,
                     const std::optional<fs::Status>& occupant, Replacement replacement) {
  if (occupant && replacement == Replacement::keep_both && !vacate(path, *occupant, replacement)) return false;
  const fs::Directory& folder = tree_->create(fs::parent_of(path));
  const std::optional<fs::Status> now = occupant ? folder.status(fs::name_of(path)) : std::nullopt;
  if (now && !now->unchanged_since(*occupant)) return false;
  note_name(path);
  return from.rename(name, folder, fs::name_of(path), now ? fs::IfPresent::replace : fs::IfPresent::refuse);
}

void Committer::note_name(std::string_view path) { folders_.emplace(fs::parent_of(path)); }

void Committer::sync_names() {
  std::set<std::string> folders = std::exchange(folders_, {});
  // A folder that is held open may be renamed or deleted before the next batch.
  tree_.emplace(root_);
  if (folders.empty() || (may_share_sync(folders.size()) && root_.sync_whole_disk())) return;
  // Backwards, so that the parents that this adds are still ahead.
  fs::Confined tree(root_);
  for (auto folder = folders.rbegin(); folder != folders.rend(); ++folder) {
    if (const fs::Directory* directory = tree.find(*folder)) directory->handle().sync();
    if (!folder->empty()) folders.emplace(fs::parent_of(*folder));
  }
  root_.flush_disk();
}

}  // namespace ptx::receiver
