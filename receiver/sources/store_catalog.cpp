#include "receiver/sources/store_catalog.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>
#include <utility>

#include "common/base/text.hpp"
#include "common/checkpoint/arrival_order.hpp"
#include "common/checkpoint/find_saves.hpp"
#include "common/fs/path.hpp"
#include "common/store/entry_text.hpp"
#include "common/store/stored_saves.hpp"
#include "receiver/sources/store_paths.hpp"

namespace ptx::receiver {
namespace {

/// Something under the scope, by its full name in the bucket.
struct Item {
  Entry entry;
  const store::Object* object = nullptr;
  const store::Record* record = nullptr;  ///< If that describes the object.
  const store::Manifest* manifest = nullptr;
  bool pending = false;   ///< Its upload is not through.
  bool absent = false;    ///< A recorded file whose bytes are not there.
  bool followed = false;  ///< A running watch will say more about it.
};

/// Whether `object` is the one that an upload announced, and died before it could record.
bool is_announced_version(const store::Object& object, const Entry& entry) {
  const auto mtime = std::chrono::floor<std::chrono::seconds>(std::chrono::nanoseconds(entry.mtime_ns));
  return !entry.problem() && !object.gzipped && object.fault.empty() && object.size == entry.size &&
         object.attributes.mtime_ns &&
         std::chrono::floor<std::chrono::seconds>(std::chrono::nanoseconds(*object.attributes.mtime_ns)) == mtime;
}

Problem why_unavailable(const store::Record& record, const store::Object* object) {
  if (record.pending) return {Reason::not_uploaded, "it has not been uploaded yet"};
  if (!record.content && record.entry.problem()) return record.entry.problem();
  if (!record.content) return {Reason::not_uploaded, "it was never uploaded"};
  if (object == nullptr) return {Reason::object_changed, "its object was deleted after the upload"};
  return {Reason::object_changed,
          "its object was replaced after the upload; send it again, or fetch the new one with the store's own tool"};
}

Item recorded_item(std::string name, const store::Manifest& manifest, const store::Record& record,
                   const store::Object* object) {
  Item item{.entry = record.entry, .manifest = &manifest, .pending = record.pending};
  item.entry.path = std::move(name);
  if (record.entry.kind != EntryKind::file) return item;
  if (object != nullptr &&
      (record.content ? record.fit_of(*object) != store::Fit::no : is_announced_version(*object, record.entry))) {
    item.object = object;
    item.record = record.content ? &record : nullptr;
  } else {
    item.entry = skipped_entry(item.entry, why_unavailable(record, object));
    item.absent = true;
  }
  return item;
}

Item foreign_item(const store::Object& object) {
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
  if (!object.fault.empty()) return {skipped_entry(object.name, {Reason::unreadable, object.fault})};
  return {entry, &object};
}

/// Of two uploads that speak of one name, the one whose record fits the object wins.
int rank(const Item& item) {
  if (item.entry.kind == EntryKind::skipped) return 0;
  return item.object != nullptr && item.record == nullptr ? 1 : 2;
}

/// Whether the scope is a file or lies in a checkpoint, which a watch will not add to.
bool is_closed_scope(std::string_view scope, std::string_view prefix, const store::Manifest& manifest) {
  if (!store::is_in_scope(scope, prefix) || scope == prefix) return false;
  const std::string_view path = scope.substr(prefix.empty() ? 0 : prefix.size() + 1);
  for (std::string_view above = path; !above.empty(); above = fs::parent_of(above)) {
    const store::Record* record = manifest.find(above);
    if (record != nullptr && record->entry.kind == EntryKind::checkpoint) return true;
  }
  const store::Record* record = manifest.find(path);
  return record != nullptr && !record->entry.is_folder() && path.find('/') != std::string_view::npos;
}

class Cataloguer {
 public:
  Cataloguer(const store::Location& location, const store::Holdings& holdings, OnWatch on_watch, const Options& options)
      : location_(location),
        holdings_(holdings),
        on_watch_(on_watch),
        options_(options),
        filter_(options.include, options.exclude) {}

  Catalog run();

 private:
  void add_recorded(const store::StoredManifest& stored);
  [[nodiscard]] bool is_own(std::string_view name) const;
  [[nodiscard]] bool is_folder_mark(const store::Object& object) const;
  [[nodiscard]] bool must_be_sealed(std::string_view name) const;
  void add_foreign();
  void withhold_what_is_not_whole();
  [[nodiscard]] std::vector<Entry> entries() const;
  void note_unfinished_checkpoints(bool excuses_them);
  void note_awaited(const Entry& entry);
  void note_problem(Reason code, std::string text);
  [[nodiscard]] Item* checkpoint_above(std::string_view name);
  [[nodiscard]] SharedSave local_row(const Item& item) const;
  void make_paths_local();
  void rename_clashes();
  void put_in_order();
  [[nodiscard]] std::uint32_t choose_chunk_size() const;

  const store::Location& location_;
  const store::Holdings& holdings_;
  OnWatch on_watch_;
  const Options& options_;
  const Filter filter_;
  WatchPhase phase_ = WatchPhase::single;
  std::vector<Item> items_;
  std::vector<std::string> awaited_;
  std::vector<SourceProblem> problems_;
  std::map<std::string, std::size_t, std::less<>> recorded_;  ///< From a name to its item.
  std::unordered_set<const store::Object*> accounted_for_;
};

Catalog Cataloguer::run() {
  for (const auto& [name, stored] : holdings_.manifests) add_recorded(stored);
  add_foreign();
  withhold_what_is_not_whole();
  make_paths_local();
  note_unfinished_checkpoints(options_.latest || options_.best);
  const bool unfinished = std::any_of(items_.begin(), items_.end(), [](const Item& item) { return item.pending; });
  if (unfinished) {
    note_problem(Reason::unfinished_upload,
                 "its upload has not finished; wait for that, or run the same `ptx send` again");
  }
  rename_clashes();
  put_in_order();

  Catalog catalog{phase_, choose_chunk_size()};
  catalog.awaited = std::move(awaited_);
  catalog.problems = std::move(problems_);
  catalog.entries.reserve(items_.size());
  for (Item& item : items_) {
    // A sealed file cannot be checked as a whole, so its channel has to say when the chunks do not fit.
    const bool hashed =
        item.record != nullptr && (item.manifest->seal || item.record->has_chunks_of(catalog.chunk_size));
    catalog.places.push_back({item.object, hashed ? item.record : nullptr, item.manifest});
    catalog.entries.push_back(std::move(item.entry));
  }
  return catalog;
}

void Cataloguer::add_recorded(const store::StoredManifest& stored) {
  if (!stored.fault.empty()) {
    note_problem(Reason::unreadable_index, "its files cannot be listed for certain, since " + stored.fault);
  }
  const store::Manifest& manifest = stored.manifest;
  const std::string& prefix = manifest.layout.prefix;
  for (const auto& [path, record] : manifest.pruned) {
    const store::Object* object = holdings_.object_for(manifest, record);
    if (object != nullptr && record.fit_of(*object) != store::Fit::no) accounted_for_.insert(object);
  }
  const bool follow = on_watch_ != OnWatch::look_once && !is_closed_scope(location_.name, prefix, manifest);
  const WatchPhase phase = follow ? manifest.phase : WatchPhase::single;
  for (const auto& [path, record] : manifest.records) {
    std::string name = fs::join(prefix, path);
    if (!store::is_in_scope(name, location_.name)) continue;
    if (phase != WatchPhase::single && phase_ != WatchPhase::watching) phase_ = phase;

    const store::Object* object = holdings_.object_for(manifest, record);
    if (!record.entry.is_folder() && record.entry.kind != EntryKind::link) accounted_for_.insert(object);
    Item item = recorded_item(name, manifest, record, object);
    item.followed = phase == WatchPhase::watching;
    // The watch has gone on to a version that its next manifest will record.
    const bool overtaken = item.followed && record.content && item.object == nullptr && object != nullptr &&
                           !manifest.seal && manifest.is_unrecorded_watch_write(path, *object);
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

bool Cataloguer::is_own(std::string_view name) const {
  const std::optional<store::Layout> layout = store::Layout::of_own_name(location_.kind, name);
  return layout && holdings_.manifests.contains(layout->head()) && store::is_in_scope(layout->prefix, location_.name);
}

/// Some tools mark a folder with an empty object of its name.
bool Cataloguer::is_folder_mark(const store::Object& object) const {
  const auto next = holdings_.objects.lower_bound(object.name + '/');
  return object.size == 0 && next != holdings_.objects.end() && fs::is_beneath(next->first, object.name);
}

bool Cataloguer::must_be_sealed(std::string_view name) const {
  return options_.seal || std::any_of(holdings_.manifests.begin(), holdings_.manifests.end(), [&](const auto& named) {
           const store::Manifest& manifest = named.second.manifest;
           return manifest.seal && store::is_in_scope(name, fs::join(manifest.layout.prefix, manifest.layout.stem));
         });
}

void Cataloguer::add_foreign() {
  for (const auto& [name, object] : holdings_.objects) {
    if (accounted_for_.contains(&object) || !store::is_in_scope(name, location_.name)) continue;
    if (is_own(name) || is_folder_mark(object)) continue;
    Item item = foreign_item(object);
    if (must_be_sealed(name))
      item = {skipped_entry(item.entry.path, {Reason::not_sealed,
                                              "it is not part of the sealed upload, so anyone may have put it there"})};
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
  std::map<std::string, Problem, std::less<>> broken;  // From a checkpoint to its fault.
  for (Item& item : items_) {
    if (on_watch_ == OnWatch::look_once || !(item.pending || item.absent)) continue;
    const Item* checkpoint = checkpoint_above(item.entry.path);
    if (item.followed && std::exchange(item.pending, false)) {
      // A loose file's last version stays on offer, and one that is committed need not wait for its record.
      if (checkpoint != nullptr || item.object == nullptr)
        hidden.insert((checkpoint != nullptr ? *checkpoint : item).entry.path);
    } else if (checkpoint != nullptr && filter_.wants(location_.local_path(item.entry.path))) {
      const Problem fault =
          item.absent ? item.entry.problem() : Problem{Reason::not_uploaded, "its upload has not finished"};
      const std::string& name = checkpoint->entry.path;
      broken.try_emplace(name,
                         Problem{fault.code,
                                 cat("it is not whole (", quote(fs::name_of(item.entry.path)), ": ", fault.text,
                                     "); to get the rest of this checkpoint, receive ", quote(location_.url_of(name))),
                                 true});
    }
  }
  for (const auto& [name, fault] : broken) {
    Item& item = items_[recorded_.at(name)];
    item = {.entry = skipped_entry(item.entry, fault), .manifest = item.manifest};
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
  std::vector<Entry> all = entries();
  store::complete_table(all);
  checkpoint::revise_rows(all, [&](Save& row, std::span<const EntryIndex> members) {
    for (const EntryIndex index : row.kind >= Save::Kind::rolling ? members : std::span<const EntryIndex>()) {
      // The last version of a checkpoint that is one file stays whole while the next goes up.
      if (items_[index].pending && members.size() > 1 && row.fault == Save::Fault::none) {
        row.fault = Save::Fault::incomplete;
        row.culprit = fs::name_of(all[index].path);
      }
      items_[index].pending = items_[index].pending && !excuses_them;
    }
  });
  for (std::size_t index = 0; index < all.size(); ++index) items_[index].entry = std::move(all[index]);
}

/// A row stays only if all of its save lies in the scope.
SharedSave Cataloguer::local_row(const Item& item) const {
  if (!item.entry.save || store::has_only_notes(item.entry)) return item.entry.save;
  Save row = *item.entry.save;
  row.run = row.run.empty() ? item.manifest->layout.prefix : fs::join(item.manifest->layout.prefix, row.run);
  const bool is_scope = row.is_folder && row.path() == location_.name;
  if (!is_scope && !store::is_in_scope(row.run, location_.name)) return {};
  row.run = is_scope ? "" : location_.local_path(row.run);
  if (row.run.ends_with('/')) row.run.pop_back();
  return row.run.empty() || fs::is_beneath(item.entry.path, row.run) ? SharedSave(std::move(row)) : SharedSave();
}

void Cataloguer::note_awaited(const Entry& entry) {
  std::string path = location_.local_path(entry.path);
  if (entry.is_folder() ? !filter_.excludes(path) : filter_.wants(path)) awaited_.push_back(std::move(path));
}

void Cataloguer::note_problem(Reason code, std::string text) {
  const std::string_view path =
      location_.name.empty() ? std::string_view(location_.bucket) : fs::name_of(location_.name);
  problems_.push_back({std::string(path), {code, std::move(text), true}});
}

void Cataloguer::make_paths_local() {
  for (Item& item : items_) {
    const std::string name = std::exchange(item.entry.path, location_.local_path(item.entry.path));
    item.entry.save = local_row(item);
    if (const std::optional<std::string> fault = fault_in_path(item.entry.path)) {
      item = {skipped_entry(stand_in_for(item.entry.path),
                            {Reason::bad_name, cat("the name ", quote(name), " is not safe to write: ", *fault)})};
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
    item = {skipped_entry(item.entry.path, {Reason::name_clash, cat("the bucket also has a folder or link named ",
                                                                    quote(item.entry.path))})};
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
    if (item.record != nullptr) bytes_by_size[item.record->content->chunk_size] += item.entry.size;
  }
  std::erase_if(bytes_by_size, [&](const auto& pair) { return total / pair.first + items_.size() > kMostChunks; });
  const auto best = std::max_element(bytes_by_size.begin(), bytes_by_size.end(),
                                     [](const auto& a, const auto& b) { return a.second < b.second; });
  return best == bytes_by_size.end() ? chunk_size_for(total) : best->first;
}

}  // namespace

Catalog make_catalog(const store::Location& location, const store::Holdings& holdings, OnWatch on_watch,
                     const Options& options) {
  return Cataloguer(location, holdings, on_watch, options).run();
}

}  // namespace ptx::receiver
