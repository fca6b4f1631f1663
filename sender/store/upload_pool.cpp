#include "sender/store/upload_pool.hpp"

#include <algorithm>
#include <set>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/gcs/names.hpp"

namespace ptx::sender {

UploadPool::UploadPool(gcs::Bucket& bucket, const SendOptions& options, SnapshotSource& source,
                       const Snapshot& snapshot, const Manifests& manifests, const UploadedFiles& uploaded,
                       RoundProgress& progress)
    : bucket_(bucket),
      options_(options),
      source_(source),
      snapshot_(snapshot),
      listing_(snapshot.listing),
      manifests_(manifests),
      uploaded_(uploaded),
      progress_(progress) {}

std::vector<Task> UploadPool::plan(const std::vector<EntryIndex>& work, std::size_t files_to_do) {
  const std::optional<Inventory> inventory = take_inventory(files_to_do);
  std::vector<Task> tasks(work.size());
  gcs::run_in_lanes(bucket_, work.size(), [&](gcs::Connection& connection, std::size_t i) {
    tasks[i] = {work[i], find_object(connection, listing_[work[i]], inventory)};
    judge_access(connection, tasks[i]);
  });
  for (auto next = tasks.begin(); next != tasks.end();) {
    const auto top = next++;
    const Entry& entry = listing_[top->index];
    // A plain send of a watched folder knows its checkpoints only from the manifest.
    if (entry.kind != EntryKind::checkpoint && !is_checkpoint(manifests_.manifest_for(entry.path), entry.path))
      continue;
    const Range checkpoint = listing_.subtree_of(top->index);
    next = std::find_if(next, tasks.end(), [&](const Task& task) { return task.index >= checkpoint.end; });
    keep_from_mixing(checkpoint, {top + 1, next});
  }
  return tasks;
}

/// The objects beneath the roots, by name, if it is worth listing them.
std::optional<UploadPool::Inventory> UploadPool::take_inventory(std::size_t files_to_do) {
  // Listing this many objects costs about as much as asking for one.
  constexpr std::size_t kListedPerLookUp = 100;
  if (files_to_do * kListedPerLookUp <= manifests_.record_count()) return std::nullopt;

  std::set<std::string_view> folders;
  for (const Entry& entry : listing_.entries()) {
    if (root_name(entry.path) != entry.path) folders.insert(root_name(entry.path));
  }
  const std::vector<std::string_view> roots(folders.begin(), folders.end());
  Inventory inventory;
  std::mutex mutex;
  gcs::run_in_lanes(bucket_, roots.size(), [&](gcs::Connection& connection, std::size_t i) {
    connection.list(fs::join(manifests_.prefix(), roots[i]) + '/', [&](gcs::Object object) {
      const std::lock_guard lock(mutex);
      std::string name = object.name;
      inventory.emplace(std::move(name), std::move(object));
    });
  });
  return inventory;
}

std::optional<gcs::Object> UploadPool::find_object(gcs::Connection& connection, const Entry& entry,
                                                   const std::optional<Inventory>& inventory) const {
  const std::string name = gcs::object_name(manifests_.prefix(), entry.path);
  if (inventory && entry.path != root_name(entry.path) && !gcs::is_substitute_name(name)) {
    const auto found = inventory->find(name);
    return found == inventory->end() ? std::nullopt : std::optional(found->second);
  }
  const std::optional<FileStatus> before = uploaded_.status_of(entry);
  if (entry.kind == EntryKind::skipped || (before && is_held(*before))) return std::nullopt;
  return connection.stat(name);
}

void UploadPool::judge_access(gcs::Connection& connection, Task& task) const {
  const Entry& entry = listing_[task.index];
  const gcs::Manifest& manifest = manifests_.manifest_for(entry.path);
  if (entry.kind != EntryKind::file) {
    const Outcome outcome = judge_objectless(manifest, entry, task.existing.has_value(), options_.overwrite);
    task.may_write = outcome.status == FileStatus::delivered;
    return;
  }
  const gcs::Record* record = manifest.find(entry.path);
  task.may_write = !obstacle_to_file(manifest, entry, options_.overwrite) && may_upload(connection, job_for(task));
  task.spares_record = !task.may_write && record != nullptr && is_delivered(*record);
}

/// The comparisons come first only where something depends on them, since they hold up the whole round.
void UploadPool::keep_from_mixing(Range checkpoint, std::span<Task> tasks) {
  const auto adds = [&](const Task& task) {
    const std::optional<FileStatus> before = uploaded_.status_of(listing_[task.index]);
    return task.may_write && !(before && is_held(*before));
  };
  if (std::none_of(tasks.begin(), tasks.end(), adds)) return;
  std::vector<Task*> comparisons;
  for (Task& task : tasks) {
    if (!task.may_write && listing_[task.index].kind == EntryKind::file) comparisons.push_back(&task);
  }
  gcs::run_in_lanes(bucket_, comparisons.size(),
                    [&](gcs::Connection& connection, std::size_t i) { carry_out(connection, *comparisons[i]); });
  const std::optional<Outcome> clash = find_clash(checkpoint, tasks);
  if (!clash) return;
  for (Task& task : tasks) {
    if (!adds(task)) continue;
    task.spares_record = true;
    task.outcome = clash;
    progress_.move(0, listing_[task.index].size);
  }
}

/// The outcome for the rest of a checkpoint, if one of its files is not known to match the object that has its name.
std::optional<Outcome> UploadPool::find_clash(Range checkpoint, std::span<const Task> tasks) const {
  Outcome other_version{FileStatus::different,
                        "the bucket has another version of this checkpoint; add --overwrite to replace it"};
  for (EntryIndex index = checkpoint.begin; index < checkpoint.end; ++index) {
    const Entry& entry = listing_[index];
    if (entry.kind == EntryKind::file && uploaded_.status_of(entry) == FileStatus::different) return other_version;
  }
  for (const Task& task : tasks) {
    if (!task.outcome || is_held(task.outcome->status)) continue;
    if (task.outcome->status == FileStatus::different) return other_version;
    return Outcome{FileStatus::undelivered,
                   cat(quote(fs::name_of(listing_[task.index].path)), " could not be compared: ", task.outcome->reason),
                   task.outcome->relist};
  }
  return std::nullopt;
}

void UploadPool::carry_out(gcs::Connection& connection, Task& task) {
  if (task.outcome) return;
  const Entry& entry = listing_[task.index];
  const gcs::Manifest& manifest = manifests_.manifest_for(entry.path);
  if (entry.kind != EntryKind::file) {
    task.outcome = judge_objectless(manifest, entry, task.existing.has_value(), options_.overwrite);
    if (options_.dry_run && task.outcome->status == FileStatus::delivered) task.outcome->status = FileStatus::missing;
  } else if (auto obstacle = obstacle_to_file(manifest, entry, options_.overwrite)) {
    progress_.move(0, entry.size);
    task.outcome = Outcome{FileStatus::different, *std::move(obstacle)};
  } else {
    bucket_.session().meter().set_file(entry.path);
    source_.will_send(snapshot_, task.index);
    task.outcome = deliver_file(connection, job_for(task), progress_);
  }
}

FileJob UploadPool::job_for(const Task& task) const {
  const Entry& entry = listing_[task.index];
  return {.entry = entry,
          .file = snapshot_.files[task.index],
          .chunk_size = listing_.chunk_size(),
          .prefix = manifests_.prefix(),
          .existing = task.existing,
          .own = uploaded_.own_version_of(entry.path),
          .manifest = manifests_.manifest_for(entry.path)};
}

}  // namespace ptx::sender
