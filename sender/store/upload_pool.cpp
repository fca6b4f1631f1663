#include "sender/store/upload_pool.hpp"

#include <algorithm>
#include <set>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/store/names.hpp"

namespace ptx::sender {

UploadPool::UploadPool(store::ObjectStore& store, const SendOptions& options, SnapshotSource& source,
                       const Snapshot& snapshot, const Manifests& manifests, const UploadedFiles& uploaded,
                       RoundProgress& progress)
    : store_(store),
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
  store::run_in_lanes(store_.session(), store_.session().stop(), work.size(), [&](std::size_t i, const Stop& stop) {
    tasks[i] = {work[i], find_object(listing_[work[i]], inventory, stop)};
  });
  for_each_checkpoint(tasks, [&](Range /*entries*/, std::span<Task> members) {
    const auto is_absent = [&](const Task& task) {
      return listing_[task.index].kind == EntryKind::file && !task.existing;
    };
    const bool is_full = std::none_of(members.begin(), members.end(), is_absent);
    for (Task& task : members) task.fills_checkpoint = is_full;
  });
  store::run_in_lanes(store_.session(), store_.session().stop(), tasks.size(),
                      [&](std::size_t i, const Stop& stop) { judge_access(tasks[i], stop); });
  for_each_checkpoint(tasks, [this](Range entries, std::span<Task> members) { keep_from_mixing(entries, members); });
  return tasks;
}

void UploadPool::for_each_checkpoint(std::span<Task> tasks,
                                     const std::function<void(Range, std::span<Task>)>& visit) const {
  for (auto next = tasks.begin(); next != tasks.end();) {
    const auto top = next++;
    const Entry& entry = listing_[top->index];
    // A plain send of a watched folder knows its checkpoints only from the manifest.
    if (entry.kind != EntryKind::checkpoint && !is_checkpoint(manifests_.manifest_for(entry.path), entry.path))
      continue;
    const Range checkpoint = listing_.subtree_of(top->index);
    next = std::find_if(next, tasks.end(), [&](const Task& task) { return task.index >= checkpoint.end; });
    visit(checkpoint, {top + 1, next});
  }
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
  store::run_in_lanes(store_.session(), store_.session().stop(), roots.size(), [&](std::size_t i, const Stop& stop) {
    const store::Manifest& manifest = manifests_.manifest_for(roots[i]);
    const auto add = [&](store::Object object) {
      const std::lock_guard lock(mutex);
      std::string name = object.name;
      inventory.emplace(std::move(name), std::move(object));
    };
    const std::string folder =
        manifest.seal ? manifest.layout.data_folder() : fs::join(manifest.layout.prefix, roots[i]);
    if (store::is_legal_name(manifest.layout.kind, folder)) store_.list({folder}, add, stop);
  });
  return inventory;
}

std::optional<store::Object> UploadPool::find_object(const Entry& entry, const std::optional<Inventory>& inventory,
                                                     const Stop& stop) const {
  const store::Manifest& manifest = manifests_.manifest_for(entry.path);
  if (manifest.seal && entry.kind != EntryKind::file) return std::nullopt;
  const std::string name = manifest.object_name(entry.path);
  std::optional<store::Object> object;
  if (inventory && entry.path != root_name(entry.path) && !store::is_substitute_name(name)) {
    if (const auto found = inventory->find(name); found != inventory->end()) object = found->second;
  } else if (entry.kind != EntryKind::skipped && !is_held(uploaded_.status_of(entry).value_or(FileStatus::missing))) {
    object = store_.stat(name, stop);
  }
  // Some tools mark a folder with an empty object of its name.
  return object && entry.is_folder() && object->size == 0 ? std::nullopt : object;
}

void UploadPool::judge_access(Task& task, const Stop& stop) const {
  const Entry& entry = listing_[task.index];
  const store::Manifest& manifest = manifests_.manifest_for(entry.path);
  if (entry.kind != EntryKind::file) {
    const Outcome outcome = judge_objectless(manifest, entry, task.existing.has_value(), options_.overwrite);
    task.may_write = outcome.status == FileStatus::delivered;
    return;
  }
  const store::Record* record = manifest.find(entry.path);
  task.may_write = !obstacle_to_file(manifest, entry, options_.overwrite) && may_upload(job_for(task, stop));
  task.spares_record = !task.may_write && record != nullptr && record->is_delivered();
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
  store::run_in_lanes(store_.session(), store_.session().stop(), comparisons.size(),
                      [&](std::size_t i, const Stop& stop) { carry_out(*comparisons[i], stop); });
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
  Outcome other_version{
      FileStatus::different,
      {Reason::differs, "the bucket has another version of this checkpoint; add --overwrite to replace it"}};
  for (EntryIndex index = checkpoint.begin; index < checkpoint.end; ++index) {
    const Entry& entry = listing_[index];
    if (entry.kind == EntryKind::file && uploaded_.status_of(entry) == FileStatus::different) return other_version;
  }
  for (const Task& task : tasks) {
    if (!task.outcome || is_held(task.outcome->status)) continue;
    if (task.outcome->status == FileStatus::different) return other_version;
    return Outcome{FileStatus::undelivered,
                   {Reason::held_back, cat(quote(fs::name_of(listing_[task.index].path)),
                                           " could not be compared: ", task.outcome->problem.text)},
                   task.outcome->relist};
  }
  return std::nullopt;
}

void UploadPool::carry_out(Task& task, const Stop& stop) {
  if (task.outcome) return;
  const Entry& entry = listing_[task.index];
  const store::Manifest& manifest = manifests_.manifest_for(entry.path);
  if (entry.kind != EntryKind::file) {
    task.outcome = judge_objectless(manifest, entry, task.existing.has_value(), options_.overwrite);
    if (options_.dry_run && task.outcome->status == FileStatus::delivered) task.outcome->status = FileStatus::missing;
  } else if (auto obstacle = obstacle_to_file(manifest, entry, options_.overwrite)) {
    progress_.move(0, entry.size);
    task.outcome = Outcome{FileStatus::different, *std::move(obstacle)};
  } else {
    store_.session().meter().set_file(entry.path);
    source_.will_send(snapshot_, task.index);
    task.outcome = deliver_file(job_for(task, stop), progress_);
  }
}

FileJob UploadPool::job_for(const Task& task, const Stop& stop) const {
  const Entry& entry = listing_[task.index];
  return {.store = store_,
          .stop = stop,
          .manifest = manifests_.manifest_for(entry.path),
          .entry = entry,
          .file = snapshot_.files[task.index],
          .chunk_size = listing_.chunk_size(),
          .compression = options_.compression,
          .existing = task.existing,
          .own = uploaded_.own_version_of(entry.path),
          .fills_checkpoint = task.fills_checkpoint};
}

}  // namespace ptx::sender
