#include "receiver/sources/bucket_catalog.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>
#include <utility>

#include "common/base/text.hpp"
#include "common/checkpoint/notes.hpp"
#include "common/checkpoint/runs.hpp"
#include "common/fs/path.hpp"
#include "receiver/sources/bucket_paths.hpp"

namespace ptx::receiver {
namespace {

/// Something under the scope, by its full name in the bucket.
struct Item {
  Entry entry;
  const gcs::Object* object = nullptr;
  const gcs::Content* content = nullptr;
  bool pending = false;   ///< Its upload is not through.
  bool absent = false;    ///< A recorded file whose bytes are not there.
  bool followed = false;  ///< A running watch will say more about it.
};

Entry skipped(std::string path, std::string_view reason) {
  return {.path = std::move(path), .kind = EntryKind::skipped, .detail = std::string(reason.substr(0, kMostPathBytes))};
}

/// Whether `object` is the one that an upload announced, and died before it could record.
bool is_announced_version(const gcs::Object& object, const Entry& entry) {
  const auto mtime = std::chrono::floor<std::chrono::seconds>(std::chrono::nanoseconds(entry.mtime_ns));
  return entry.detail.empty() && !object.gzipped && object.crc32c && object.size == entry.size &&
         object.attributes.mtime_ns &&
         std::chrono::floor<std::chrono::seconds>(std::chrono::nanoseconds(*object.attributes.mtime_ns)) == mtime;
}

std::string_view why_unavailable(const gcs::Record& record, const gcs::Object* object) {
  if (record.pending) return "it has not been uploaded yet";
  if (!record.content && !record.entry.detail.empty()) return record.entry.detail;
  if (!record.content) return "it was never uploaded";
  if (object == nullptr) return "its object was deleted after the upload";
  return "its object was replaced after the upload; send it again, or fetch the new one with `gcloud storage cp`";
}

Item recorded_item(std::string name, const gcs::Record& record, const gcs::Object* object) {
  Item item{.entry = record.entry, .pending = record.pending};
  item.entry.path = std::move(name);
  if (record.entry.kind != EntryKind::file) return item;
  if (object != nullptr &&
      (record.content ? record.is_stored_in(*object) : is_announced_version(*object, record.entry))) {
    item.object = object;
    item.content = record.content ? &*record.content : nullptr;
  } else {
    item.entry = skipped(std::move(item.entry.path), why_unavailable(record, object));
    item.absent = true;
  }
  return item;
}

Item foreign_item(const gcs::Object& object) {
  Entry entry{.path = object.name,
              .mode = object.attributes.mode.value_or(0644),
              .size = object.size,
              .mtime_ns = object.attributes.mtime_ns.value_or(object.updated_ns)};
  if (object.name.ends_with('/') && object.size == 0) {
    entry.path.pop_back();
    entry.kind = EntryKind::folder;
    entry.mode = 0755;
    return {entry};
  }
  if (!object.crc32c)
    return {skipped(object.name, "the bucket gives no checksum for it; it may need a customer's key")};
  return {entry, &object};
}

/// Of two uploads that speak of one name, the one whose record fits the object wins.
int rank(const Item& item) {
  if (item.entry.kind == EntryKind::skipped) return 0;
  return item.object != nullptr && item.content == nullptr ? 1 : 2;
}

/// Whether the scope is a file or lies in a checkpoint, which a watch will not add to.
bool is_closed_scope(std::string_view scope, std::string_view prefix, const gcs::Manifest& manifest) {
  if (!is_in_scope(scope, prefix) || scope == prefix) return false;
  const std::string_view path = scope.substr(prefix.empty() ? 0 : prefix.size() + 1);
  for (std::string_view above = path; !above.empty(); above = fs::parent_of(above)) {
    const gcs::Record* record = manifest.find(above);
    if (record != nullptr && record->entry.kind == EntryKind::checkpoint) return true;
  }
  const gcs::Record* record = manifest.find(path);
  return record != nullptr && !record->entry.is_folder() && path.find('/') != std::string_view::npos;
}

class Cataloguer {
 public:
  Cataloguer(const gcs::Location& location, const BucketSurvey& survey, OnWatch on_watch, const Filter& filter)
      : location_(location), survey_(survey), on_watch_(on_watch), filter_(filter) {}

  Catalog run(bool picks_checkpoints);

 private:
  void add_recorded(const std::string& manifest_name, const gcs::StoredManifest& stored);
  void add_foreign();
  void withhold_what_is_not_whole();
  [[nodiscard]] std::vector<Entry> entries() const;
  void note_unfinished_checkpoints(bool excuses_them);
  void note_awaited(const Entry& entry);
  [[nodiscard]] Item* checkpoint_above(std::string_view name);
  [[nodiscard]] std::string local_path(std::string_view name) const;
  void make_paths_local();
  void rename_clashes();
  void put_in_order();
  [[nodiscard]] std::uint32_t choose_chunk_size() const;

  const gcs::Location& location_;
  const BucketSurvey& survey_;
  OnWatch on_watch_;
  const Filter& filter_;
  WatchPhase phase_ = WatchPhase::single;
  std::vector<Item> items_;
  std::vector<std::string> awaited_;
  std::map<std::string, std::size_t, std::less<>> recorded_;  ///< From a name to its item.
  std::unordered_set<const gcs::Object*> accounted_for_;
};

Catalog Cataloguer::run(bool picks_checkpoints) {
  for (const auto& [name, stored] : survey_.manifests) add_recorded(name, stored);
  add_foreign();
  withhold_what_is_not_whole();
  note_unfinished_checkpoints(picks_checkpoints);
  const bool unfinished = std::any_of(items_.begin(), items_.end(), [](const Item& item) { return item.pending; });
  make_paths_local();
  if (unfinished) {
    items_.push_back({skipped("(unfinished upload)", describe(Reason::unlisted,
                                                              " in full, since its upload has not finished; "
                                                              "wait for that, or run the same `ptx send` again"))});
  }
  rename_clashes();
  put_in_order();

  Catalog catalog{phase_, choose_chunk_size()};
  catalog.awaited = std::move(awaited_);
  catalog.entries.reserve(items_.size());
  for (Item& item : items_) {
    const bool hashed =
        item.content != nullptr && (item.content->chunk_size == catalog.chunk_size ||
                                    item.entry.size <= std::min(item.content->chunk_size, catalog.chunk_size));
    catalog.places.push_back({item.object, hashed ? &item.content->hashes : nullptr});
    catalog.entries.push_back(std::move(item.entry));
  }
  return catalog;
}

void Cataloguer::add_recorded(const std::string& manifest_name, const gcs::StoredManifest& stored) {
  if (!stored.fault.empty()) {
    items_.push_back({skipped(fs::join(location_.name, "(unreadable manifest)"),
                              cat(describe(Reason::unlisted), " for certain, since ", quote(manifest_name),
                                  " is unusable: ", stored.fault))});
    return;
  }
  const gcs::Manifest& manifest = stored.manifest;
  const std::string_view prefix = gcs::prefix_of_manifest(manifest_name).value();
  const bool follow = on_watch_ != OnWatch::look_once && !is_closed_scope(location_.name, prefix, manifest);
  const WatchPhase phase = follow ? manifest.phase : WatchPhase::single;
  for (const auto& [path, record] : manifest.records) {
    std::string name = fs::join(prefix, path);
    if (!is_in_scope(name, location_.name)) continue;
    if (phase != WatchPhase::single && phase_ != WatchPhase::watching) phase_ = phase;

    const auto found = survey_.objects.find(gcs::object_name(prefix, path));
    const gcs::Object* object = found == survey_.objects.end() ? nullptr : &found->second;
    if (!record.entry.is_folder() && record.entry.kind != EntryKind::link) accounted_for_.insert(object);
    Item item = recorded_item(name, record, object);
    item.followed = phase == WatchPhase::watching;
    // The watch has gone on to a version that its next manifest will record.
    const bool overtaken = item.followed && record.content && item.object == nullptr && object != nullptr &&
                           object->attributes.watch_mark == manifest.watch_mark(path);
    item.pending = item.pending || overtaken;
    // One who does not wait may never see that record, and the object is a whole version.
    if (overtaken && on_watch_ == OnWatch::take_finished) {
      item = foreign_item(*object);
      item.entry.path = name;
      item.pending = item.followed = true;
    }
    const auto [place, added] = recorded_.try_emplace(std::move(name), items_.size());
    if (added) {
      items_.push_back(std::move(item));
    } else if (rank(item) > rank(items_[place->second])) {
      items_[place->second] = std::move(item);
    }
  }
}

void Cataloguer::add_foreign() {
  for (const auto& [name, object] : survey_.objects) {
    if (accounted_for_.contains(&object) || !is_in_scope(name, location_.name)) continue;
    Item item = foreign_item(object);
    const auto recorded = recorded_.find(item.entry.path);
    const bool known_folder =
        item.entry.is_folder() && recorded != recorded_.end() && items_[recorded->second].entry.is_folder();
    if (!known_folder) items_.push_back(std::move(item));
  }
}

/// Null if there is none, or it is the very thing that was asked for.
Item* Cataloguer::checkpoint_above(std::string_view name) {
  for (auto above = fs::parent_of(name); above.size() > location_.name.size(); above = fs::parent_of(above)) {
    const auto folder = recorded_.find(above);
    if (folder != recorded_.end() && items_[folder->second].entry.kind == EntryKind::checkpoint)
      return &items_[folder->second];
  }
  return nullptr;
}

/// Hides what a watch is still uploading, and turns a checkpoint that lacks a file into one skipped entry.
void Cataloguer::withhold_what_is_not_whole() {
  std::set<std::string, std::less<>> hidden;
  std::map<std::string, std::string, std::less<>> broken;  // From a checkpoint to its fault.
  for (Item& item : items_) {
    if (on_watch_ == OnWatch::look_once || !(item.pending || item.absent)) continue;
    const Item* checkpoint = checkpoint_above(item.entry.path);
    if (item.followed && std::exchange(item.pending, false)) {
      // A loose file's last version stays on offer, and one that is committed need not wait for its record.
      if (checkpoint != nullptr || item.object == nullptr)
        hidden.insert((checkpoint != nullptr ? *checkpoint : item).entry.path);
    } else if (checkpoint != nullptr && filter_.wants(local_path(item.entry.path))) {
      broken.try_emplace(checkpoint->entry.path, cat(quote(fs::name_of(item.entry.path)), ": ",
                                                     item.absent ? item.entry.detail : "its upload has not finished"));
    }
  }
  for (const auto& [name, fault] : broken) {
    items_[recorded_.at(name)] = {skipped(
        name, cat(describe(Reason::unlisted), " in full (", fault, "); to get the rest of this checkpoint, receive ",
                  quote(gcs::Location{location_.bucket, name}.url())))};
  }
  for (const std::string& name : hidden) note_awaited(items_[recorded_.at(name)].entry);
  recorded_.clear();
  if (hidden.empty() && broken.empty()) return;
  std::erase_if(items_, [&](const Item& item) {
    for (std::string_view path = item.entry.path; !path.empty(); path = fs::parent_of(path)) {
      if (hidden.contains(path) || broken.contains(fs::parent_of(path))) return true;
    }
    return false;
  });
}

std::vector<Entry> Cataloguer::entries() const {
  std::vector<Entry> entries;
  entries.reserve(items_.size());
  for (const Item& item : items_) entries.push_back(item.entry);
  return entries;
}

void Cataloguer::note_unfinished_checkpoints(bool excuses_them) {
  if (std::none_of(items_.begin(), items_.end(), std::mem_fn(&Item::pending))) return;
  for (const checkpoint::Save& save : checkpoint::find_saves(entries())) {
    if (save.is_final_model || !save.top) continue;
    Entry& top = items_[*save.top].entry;
    for (const EntryIndex index : save.entries) {
      // The last version of a checkpoint that is one file stays whole while the next goes up.
      if (items_[index].pending && index != *save.top) checkpoint::Notes{.finished = false}.write_to(top);
      items_[index].pending = items_[index].pending && !excuses_them;
    }
  }
}

void Cataloguer::note_awaited(const Entry& entry) {
  std::string path = local_path(entry.path);
  if (entry.is_folder() ? !filter_.excludes(path) : filter_.wants(path)) awaited_.push_back(std::move(path));
}

std::string Cataloguer::local_path(std::string_view name) const {
  const std::string& scope = location_.name;
  return scope.empty() ? cat(location_.bucket, '/', name) : cat(fs::name_of(scope), name.substr(scope.size()));
}

void Cataloguer::make_paths_local() {
  for (Item& item : items_) {
    const std::string name = std::exchange(item.entry.path, local_path(item.entry.path));
    if (const std::optional<std::string> fault = fault_in_path(item.entry.path)) {
      item = {skipped(stand_in_for(item.entry.path), cat("the name ", quote(name), " is not safe to write: ", *fault))};
    }
  }
}

/// A bucket can hold both `a` and `a/b`, and a disk cannot. Folders come first, and what is skipped anyway comes last.
void Cataloguer::rename_clashes() {
  PathSpace space;
  for (const Item& item : items_) {
    if (item.entry.kind == EntryKind::skipped) continue;
    space.add_folder(item.entry.is_folder() ? item.entry.path : fs::parent_of(item.entry.path));
  }
  for (Item& item : items_) {
    if (item.entry.is_folder() || item.entry.kind == EntryKind::skipped || space.claim(item.entry.path)) continue;
    item = {skipped(item.entry.path, cat("the bucket also has a folder or link named ", quote(item.entry.path)))};
  }
  for (Item& item : items_) {
    if (item.entry.kind == EntryKind::skipped) item.entry.path = space.claim_near(item.entry.path);
  }
}

void Cataloguer::put_in_order() {
  std::sort(items_.begin(), items_.end(),
            [](const Item& a, const Item& b) { return path_less(a.entry.path, b.entry.path); });
  std::vector<Item> ordered;
  ordered.reserve(items_.size());
  for (const EntryIndex index : checkpoint::arrival_order(entries())) ordered.push_back(std::move(items_[index]));
  items_ = std::move(ordered);
}

/// Uploads may differ in chunk size, and a listing has one. It is the one that keeps the most bytes under hashes.
std::uint32_t Cataloguer::choose_chunk_size() const {
  std::map<std::uint32_t, std::uint64_t> bytes_by_size;
  std::uint64_t total = 0;
  for (const Item& item : items_) {
    total += item.entry.size;
    if (item.content != nullptr) bytes_by_size[item.content->chunk_size] += item.entry.size;
  }
  std::erase_if(bytes_by_size, [&](const auto& pair) { return total / pair.first + items_.size() > kMostChunks; });
  const auto best = std::max_element(bytes_by_size.begin(), bytes_by_size.end(),
                                     [](const auto& a, const auto& b) { return a.second < b.second; });
  return best == bytes_by_size.end() ? chunk_size_for(total) : best->first;
}

}  // namespace

Catalog make_catalog(const gcs::Location& location, const BucketSurvey& survey, OnWatch on_watch, const Filter& filter,
                     bool picks_checkpoints) {
  return Cataloguer(location, survey, on_watch, filter).run(picks_checkpoints);
}

}  // namespace ptx::receiver
