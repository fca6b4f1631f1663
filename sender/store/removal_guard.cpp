#include "sender/store/removal_guard.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/fs/mount.hpp"
#include "common/store/names.hpp"

namespace ptx::sender {
namespace {

constexpr int kMostResends = 3;

Ranges held_checkpoints(const Listing& listing, const UploadedFiles& uploaded) {
  const auto held = [&](const Entry& entry) {
    return is_held(uploaded.status_of(entry).value_or(FileStatus::missing));
  };
  Ranges checkpoints;
  for (EntryIndex index = 0; index < listing.size(); ++index) {
    const Entry& top = listing[index];
    if (!top.save || !top.save->is_deletable || top.top_of_save() != top.path) continue;
    const Range subtree = listing.subtree_of(index);
    const std::span<const Entry> entries = listing.entries().subspan(subtree.begin, subtree.size());
    if (std::all_of(entries.begin(), entries.end(), held)) checkpoints.push_back(subtree);
  }
  return checkpoints;
}

}  // namespace

// A mount shows a file that is still open before it has an object, so only a finished checkpoint's files prove this.
void RemovalGuard::note_created(std::string_view path) {
  if (!store::is_substitute_name(manifests_.manifest_for(path).object_name(path)))
    separate_roots_.emplace(root_name(path));
}

std::vector<RemovalGuard::Setback> RemovalGuard::recheck(const Listing& listing, const UploadedFiles& uploaded) {
  std::vector<EntryIndex> files;
  std::vector<std::string> names;
  for_each_index(held_checkpoints(listing, uploaded), [&](EntryIndex index) {
    const std::string& path = listing[index].path;
    const store::Manifest& manifest = manifests_.manifest_for(path);
    // A file that was held and has no record was pruned, as the user asked.
    if (listing[index].kind != EntryKind::file || manifest.find(path) == nullptr) return;
    files.push_back(index);
    names.push_back(manifest.object_name(path));
  });
  const std::vector<std::optional<store::Object>> objects = store::stat_all(store_, names, store_.session().stop());

  std::vector<Setback> setbacks;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::string& path = listing[files[i]].path;
    if (objects[i] && objects[i]->version == uploaded.own_version_of(path).version) continue;
    const std::string reason = cat("its object was ", objects[i] ? "replaced" : "deleted", " after the upload");
    store_.session().notice(Severity::warning, NoticeCode::object_changed,
                            cat(quote(path), " is not confirmed any more: ", reason));
    setbacks.push_back(
        {files[i], {FileStatus::undelivered, {Reason::object_changed, reason}, ++setbacks_[path] <= kMostResends}});
  }
  return setbacks;
}

Ranges RemovalGuard::find_possible_aliases(const Snapshot& snapshot, const UploadedFiles& uploaded) {
  const auto is_mounted = [](const auto& file) { return file && fs::may_be_remote(file->disk_path()); };
  Ranges aliases;
  for (const Range& checkpoint : held_checkpoints(snapshot.listing, uploaded)) {
    const std::string_view root = root_name(snapshot.listing[checkpoint.begin].path);
    const auto files = std::span(snapshot.files).subspan(checkpoint.begin, checkpoint.size());
    if (separate_roots_.contains(root) || manifests_.manifest_for(root).seal ||
        std::none_of(files.begin(), files.end(), is_mounted))
      continue;
    aliases.push_back(checkpoint);
    store_.session().notice_once(
        Severity::warning, NoticeCode::not_removed,
        cat("--remove-sent waits: ", quote(root), " is on a mount and the bucket had its checkpoints already, so it ",
            "may be that very bucket. Removal starts once a new checkpoint has had to be uploaded"));
  }
  return aliases;
}

}  // namespace ptx::sender
