#include "receiver/sources/store_catalog.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "common/base/text.hpp"
#include "common/checkpoint/arrival_order.hpp"
#include "common/checkpoint/find_saves.hpp"
#include "common/fs/path.hpp"
#include "common/model/filter.hpp"
#include "common/model/replace_policy.hpp"
#include "common/store/parts.hpp"
#include "receiver/sources/store_paths.hpp"

namespace ptx::receiver {
namespace {

using store::Entitlement;
using store::Known;
using store::StoredFile;
using store::StoredRoot;

/// Something under the scope, by its full name in the bucket.
struct InScope {
  Entry entry;
  const store::Object* object = nullptr;
  const StoredFile* file = nullptr;  ///< If that describes the object.
  const StoredRoot* root = nullptr;
  bool is_to_come = false;  ///< A claim has announced it.
  const StoredFile* recorded = nullptr;
};

InScope foreign_item(const store::Object& object) {
  Entry entry{.path = object.name,
              .mode = object.attributes.mode.value_or(0644),
              .size = object.size,
              .mtime_ns = object.attributes.mtime_ns.value_or(object.updated_ns)};
  if (object.name.ends_with('/') && object.size <= 1) {  // Some tools put a line break in a folder's placeholder.
    entry.path.pop_back();
    entry.size = 0;
    entry.kind = EntryKind::folder;
    entry.mode = 0755;
    return {entry};
  }
  if (!object.fault.empty()) return {skipped_entry(object.name, {Reason::unreadable, object.fault})};
  return {entry, &object};
}

/// `object` is what has the name of the content's home, if anything.
Problem explain_loss(const store::Content& content, const store::Object* object) {
  if (object == nullptr)
    return {Reason::object_changed,
            "its object was deleted after the upload; send it again, or clear the rest with `ptx rm`"};
  if (object->version == content.version || content.is_hidden)
    return {Reason::damaged, "its object is damaged in the store; send the file again to repair it"};
  return {Reason::object_changed,
          "its object was damaged or replaced after the upload; send it again with --overwrite, or fetch the new one "
          "with the store's own tool"};
}

/// Whether the scope is a file or lies in a save, which a watch will not add to.
bool is_closed_scope(std::string_view scope, const StoredRoot& root) {
  const std::string_view path = root.layout.path_of(scope);
  for (std::string_view above = path; !above.empty(); above = fs::parent_of(above)) {
    for (const auto& [record, file] : root.view.versions_of(above)) {
      const bool is_inner_file = above == path && !file->entry.is_folder() && path.find('/') != std::string_view::npos;
      if (is_inner_file || file->entry.kind == EntryKind::checkpoint) return true;
    }
  }
  return false;
}

bool is_checkpoint(const Known& save) { return save.is_whole() && save.row->kind >= Save::Kind::rolling; }

/// The file or folder of a save that has a name of its own.
std::string top_of(const Save& row, const Entry& member) {
  return row.is_folder && store::is_in_scope(member.path, row.path()) ? row.path() : member.path;
}

/// What --latest and --best choose from, each under its own name: the line of descent of `last`, and what is no rival.
std::vector<const Known*> find_contenders(const store::View& view, std::vector<const Known*> run, const Known& last) {
  const auto is_in_line = [&](const Known* save) { return save->branch == last.branch || last.descends_from(*save); };
  const auto rank = [&](const Known* save) { return std::tuple(is_in_line(save), save->is_whole(), save->age()); };
  std::sort(run.begin(), run.end(), [&](const Known* a, const Known* b) { return rank(a) > rank(b); });
  const std::vector<const Known*> line(run.begin(), std::partition_point(run.begin(), run.end(), is_in_line));
  std::set<std::string> taken;
  std::erase_if(run, [&](const Known* save) {
    const auto is_taken = [&](const StoredFile& file) { return taken.contains(top_of(*save->row, file.entry)); };
    const auto is_rival = [&](const Known* other) { return store::share_a_series(*other->row, *save->row); };
    const auto is_best = [&](const std::string& path) { return fs::name_of(path) == fs::name_of(save->row->name); };
    if (std::any_of(save->files.begin(), save->files.end(), is_taken)) return true;
    if (!is_in_line(save) && view.naming_of(*save) != Entitlement::own) return true;
    if (!is_in_line(save) && std::any_of(line.begin(), line.end(), is_rival) &&
        std::none_of(last.row->best.begin(), last.row->best.end(), is_best))
      return true;
    for (const StoredFile& file : save->files) taken.insert(top_of(*save->row, file.entry));
    return false;
  });
  return run;
}

class Cataloguer {
 public:
  Cataloguer(const store::Location& location, const store::Holdings& holdings, OnWatch on_watch, const Options& options)
      : location_(location),
        holdings_(holdings),
        on_watch_(on_watch),
        options_(options),
        filter_(options.include, options.exclude) {}

  Catalog run(bool is_following) &&;

 private:
  [[nodiscard]] bool picks() const { return options_.latest || options_.best; }
  [[nodiscard]] WatchPhase phase_of(const StoredRoot& root, bool is_following);
  bool sets_aside(const StoredRoot& root, const Known& save, std::span<const Known* const> run, WatchPhase phase);
  void add_run(const StoredRoot& root, std::vector<const Known*> run);
  void add_save(const StoredRoot& root, const Known& save, Save row, bool is_displaced);
  void add_others(const StoredRoot& root);
  [[nodiscard]] bool is_stored_or_in_save(std::string_view name) const;
  void add_claimed(const StoredRoot& root, const Known& claim, bool is_awaited);
  [[nodiscard]] std::string choose_ending(const StoredRoot& root, const std::string& path, std::int64_t time_ns);
  [[nodiscard]] InScope make_item(const StoredRoot& root, const StoredFile& file, const std::string& path) const;
  [[nodiscard]] SharedSave local_row(const StoredRoot& root, Save row) const;
  void add(InScope item);
  [[nodiscard]] bool is_folder_mark(const store::Object& object) const;
  [[nodiscard]] bool must_be_sealed(std::string_view name) const;
  void add_foreign();
  [[nodiscard]] std::vector<Entry> entries() const;
  void complete_table();
  void note_problem(Problem problem);
  void make_paths_local();
  void rename_clashes();
  void put_in_order();
  [[nodiscard]] std::uint32_t choose_chunk_size() const;

  const store::Location& location_;
  const store::Holdings& holdings_;
  OnWatch on_watch_;
  const Options& options_;
  const Filter filter_;
  Catalog catalog_;
  std::vector<InScope> items_;
  std::map<std::string, std::size_t, std::less<>> recorded_;  ///< From a name to its item.
  std::set<std::string> displaced_;                           ///< The paths that have been made up.
  bool is_unfinished_ = false;
};

Catalog Cataloguer::run(bool is_following) && {
  for (const Problem& fault : holdings_.faults) note_problem(fault);
  for (const StoredRoot* root : holdings_.roots) {
    const std::size_t before = items_.size() + catalog_.awaited.size();
    const WatchPhase phase = phase_of(*root, is_following);
    for (const auto& [folder, run] : root->view.runs()) {
      std::vector<const Known*> offered;
      for (const Known* save : run) {
        if (!store::lacks_parts(*save) || !sets_aside(*root, *save, run, phase)) offered.push_back(save);
      }
      if (!offered.empty()) add_run(*root, std::move(offered));
    }
    add_others(*root);
    for (const auto& [id, record] : root->view.records()) {
      if (record->is(store::RecordKind::claim) && record->protects())
        add_claimed(*root, *record, phase == WatchPhase::watching);
    }
    const bool is_in_scope = items_.size() + catalog_.awaited.size() > before;
    if (is_in_scope && phase != WatchPhase::single && catalog_.phase != WatchPhase::watching) catalog_.phase = phase;
  }
  add_foreign();
  make_paths_local();
  complete_table();
  if (is_unfinished_)
    note_problem({Reason::unfinished_upload,
                  "its upload has not finished; wait for that, or run the same `ptx send` again", true});
  rename_clashes();
  put_in_order();

  catalog_.chunk_size = choose_chunk_size();
  catalog_.entries.reserve(items_.size());
  for (InScope& item : items_) {
    // A sealed file cannot be checked as a whole, so its channel has to say when the chunks do not fit.
    const bool hashed = item.file != nullptr && (item.root->seal || item.file->has_chunks_of(catalog_.chunk_size));
    catalog_.places.push_back({item.object, hashed ? item.file : nullptr, item.root, item.recorded});
    catalog_.entries.push_back(std::move(item.entry));
  }
  return std::move(catalog_);
}

/// A send that interrupts a watch ends it for newcomers. But the watch may be alive, so its followers stay.
WatchPhase Cataloguer::phase_of(const StoredRoot& root, bool is_following) {
  if (on_watch_ == OnWatch::look_once || is_closed_scope(location_.name, root)) return WatchPhase::single;
  const store::Phase phase = root.view.phase();
  if (phase == store::Phase::interrupted && is_following) catalog_.is_interrupted = true;
  if (phase == store::Phase::watching || (phase == store::Phase::interrupted && is_following))
    return WatchPhase::watching;
  return phase == store::Phase::finished ? WatchPhase::last_round : WatchPhase::single;
}

/// A save that lacks a machine's part never arrives. Returns false where it is only to be shown as unfinished.
bool Cataloguer::sets_aside(const StoredRoot& root, const Known& save, std::span<const Known* const> run,
                            WatchPhase phase) {
  const auto is_rival = [](const Known* other) { return is_checkpoint(*other); };
  if (store::is_passed(save, run) || (picks() && std::any_of(run.begin(), run.end(), is_rival))) {
    for (const StoredFile& file : save.files) catalog_.claimed_bytes += file.entry.size;
    return true;
  }
  if (picks() || on_watch_ == OnWatch::look_once) return false;
  const std::string name = fs::join(root.layout.prefix, save.row->path());
  if (!store::is_in_scope(name, location_.name) || !filter_.wants(location_.local_path(name))) return true;
  if (phase == WatchPhase::watching) {
    catalog_.awaited.push_back(location_.local_path(name));
  } else {
    catalog_.problems.push_back(
        {location_.local_path(name), {Reason::unfinished, "it " + save.row->explain_fault(), true}});
  }
  return true;
}

void Cataloguer::add_run(const StoredRoot& root, std::vector<const Known*> run) {
  std::map<const Known*, Save> rows = store::order_rows(run);
  const auto rank = [](const Known* save) { return std::pair(is_checkpoint(*save), save->label.sequence); };
  const Known& last = **std::max_element(run.begin(), run.end(), [&](auto* a, auto* b) { return rank(a) < rank(b); });
  if (!picks()) {
    for (const Known* save : run) {
      const Entitlement naming = root.view.naming_of(*save);
      if (naming != Entitlement::duplicate)
        add_save(root, *save, std::move(rows[save]), naming == Entitlement::displaced);
    }
    return;
  }
  const auto ties = [&](const Known* save) {
    return rank(save) == rank(&last) && save->branch != last.branch && is_checkpoint(last) &&
           root.view.naming_of(*save) != Entitlement::duplicate && root.view.naming_of(last) != Entitlement::duplicate;
  };
  const auto is_current = [&](const Known* piece) { return piece->branch == last.branch; };
  const std::vector<const Known*> pieces = store::find_pieces(run);
  const bool is_in_doubt =
      std::any_of(run.begin(), run.end(), ties) || std::any_of(pieces.begin(), pieces.end(), is_current);
  if (is_in_doubt && store::is_in_scope(fs::join(root.layout.prefix, last.row->run), location_.name)) {
    note_problem({Reason::ambiguous_latest,
                  cat("several senders wrote to ", quote(last.row->run), " at once, so ptx cannot tell whether ",
                      quote(last.row->name),
                      " is its latest save, or all of one. See `ptx ls`, and receive the right one by its name"),
                  true});
  }
  for (const Known* save : find_contenders(root.view, std::move(run), last))
    add_save(root, *save, std::move(rows[save]), false);
}

/// The same in each listing, since it goes by the file's own time.
std::string Cataloguer::choose_ending(const StoredRoot& root, const std::string& path, std::int64_t time_ns) {
  for (auto time = time_of({.mtime_ns = std::clamp<std::int64_t>(time_ns, 0, INT64_MAX / 2)});; time += 1s) {
    const std::string name = replaced_name(path, time);
    if (root.view.at(name).empty() && displaced_.insert(name).second) return name.substr(path.size());
  }
}

void Cataloguer::add_save(const StoredRoot& root, const Known& save, Save row, bool is_displaced) {
  const std::string ending = is_displaced ? choose_ending(root, row.path(), row.time_ns) : "";
  if (!row.name.empty()) row.name += ending;
  const SharedSave local = local_row(root, std::move(row));
  std::vector<InScope> items;
  for (const StoredFile& file : save.files) {
    const std::size_t top = top_of(*save.row, file.entry).size();
    items.push_back(make_item(root, file, cat(file.entry.path.substr(0, top), ending, file.entry.path.substr(top))));
    items.back().entry.save = local;
  }
  // A folder that must appear whole is named as one if it cannot, unless it is the very thing that was asked for.
  const auto top = std::find_if(items.begin(), items.end(),
                                [](const InScope& item) { return item.entry.kind == EntryKind::checkpoint; });
  const auto lacking = std::find_if(items.begin(), items.end(), [&](const InScope& item) {
    return item.entry.lacks_data() && store::is_in_scope(item.entry.path, location_.name) &&
           filter_.wants(location_.local_path(item.entry.path));
  });
  if (on_watch_ != OnWatch::look_once && top != items.end() && lacking != items.end() &&
      top->entry.path.size() > location_.name.size()) {
    const std::string text =
        cat("it is not whole (", quote(fs::name_of(lacking->entry.path)), ": ", lacking->entry.problem().text,
            "); to get the rest of this checkpoint, receive ", quote(location_.url_of(top->entry.path)));
    return add({.entry = skipped_entry(top->entry, {lacking->entry.reason(), text, true}), .root = &root});
  }
  for (InScope& item : items) add(std::move(item));
}

void Cataloguer::add_others(const StoredRoot& root) {
  for (const auto& [id, record] : root.view.records()) {
    for (const StoredFile& file :
         record->is_visible() && !record->row ? std::span(record->files) : std::span<StoredFile>()) {
      const std::string& path = file.entry.path;
      const Entitlement naming = root.view.naming_of({record.get(), &file});
      if (naming == Entitlement::own) add(make_item(root, file, path));
      if (naming == Entitlement::displaced && !picks())
        add(make_item(root, file, path + choose_ending(root, path, file.entry.mtime_ns)));
    }
  }
}

bool Cataloguer::is_stored_or_in_save(std::string_view name) const {
  for (std::string_view above = name; !above.empty(); above = fs::parent_of(above)) {
    const auto found = recorded_.find(above);
    if (found != recorded_.end() && (above == name || items_[found->second].entry.save)) return true;
  }
  return false;
}

void Cataloguer::add_claimed(const StoredRoot& root, const Known& claim, bool is_awaited) {
  const store::View& view = root.view;
  const bool is_of_watch = claim.label.phase == store::Phase::watching;
  // A training that has gone on elsewhere will never send what its last machine was at.
  const bool is_moot =
      is_of_watch && (picks() || std::any_of(view.records().begin(), view.records().end(), [&](const auto& named) {
                        return named.second->row && named.second->seat != claim.seat &&
                               named.second->age() > claim.label.number;
                      }));
  for (const StoredFile& file : claim.files) {
    const std::string name = fs::join(root.layout.prefix, file.entry.path);
    if (!store::is_in_scope(name, location_.name)) continue;
    const std::vector<store::RecordedFile> versions = view.versions_of(file.entry.path);
    const auto has_it = [&](const store::RecordedFile& use) { return use.file->has_data_of(file); };
    if (file.content && std::none_of(versions.begin(), versions.end(), has_it))
      catalog_.claimed_bytes += file.content->size;
    if (is_moot || view.is_overtaken({&claim, &file})) continue;
    if (is_awaited && is_of_watch) {
      if (filter_.wants(location_.local_path(name))) catalog_.awaited.push_back(location_.local_path(name));
      continue;
    }
    const bool is_in_stored = is_stored_or_in_save(name);
    if (is_in_stored && !items_[recorded_.contains(name) ? recorded_.at(name) : 0].is_to_come)
      is_unfinished_ = is_unfinished_ || !picks();
    if (!is_in_stored)
      add({.entry = skipped_entry(name, {Reason::not_uploaded, "it has not been uploaded yet"}),
           .root = &root,
           .is_to_come = true});
  }
}

InScope Cataloguer::make_item(const StoredRoot& root, const StoredFile& file, const std::string& path) const {
  InScope item{.entry = file.entry, .root = &root, .recorded = &file};
  item.entry.path = fs::join(root.layout.prefix, path);
  if (!file.content) return item;
  const store::Object* object = holdings_.object_for(root, file);
  if (object != nullptr && file.content->may_fit(*object)) {
    item.object = object;
    item.file = &file;
  } else {
    item.entry = skipped_entry(item.entry, explain_loss(*file.content, object));
  }
  return item;
}

/// A row stays only if all of its save lies in the scope.
SharedSave Cataloguer::local_row(const StoredRoot& root, Save row) const {
  row.run = row.run.empty() ? root.layout.prefix : fs::join(root.layout.prefix, row.run);
  const bool is_scope = row.is_folder && row.path() == location_.name;
  if (!is_scope && !store::is_in_scope(row.run, location_.name)) return {};
  if (is_scope) row.name = fs::name_of(row.name);
  row.run = is_scope ? "" : location_.local_path(row.run);
  if (row.run.ends_with('/')) row.run.pop_back();
  return fault_in_path(row.path()) ? SharedSave() : SharedSave(std::move(row));
}

/// Of two that have one name, which nested roots can, the one that is there wins.
void Cataloguer::add(InScope item) {
  if (!store::is_in_scope(item.entry.path, location_.name)) return;
  const auto [place, is_new] = recorded_.try_emplace(item.entry.path, items_.size());
  if (is_new) {
    items_.push_back(std::move(item));
  } else if (items_[place->second].entry.kind == EntryKind::skipped && items_[place->second].root != item.root) {
    items_[place->second] = std::move(item);
  }
}

/// Some tools mark a folder with an empty object of its name.
bool Cataloguer::is_folder_mark(const store::Object& object) const {
  const auto has_beneath = [&](const auto& by_name) {
    const auto next = by_name.lower_bound(object.name + '/');
    return next != by_name.end() && fs::is_beneath(next->first, object.name);
  };
  return object.size == 0 && (has_beneath(holdings_.foreign) || has_beneath(recorded_));
}

bool Cataloguer::must_be_sealed(std::string_view name) const {
  return options_.seal || std::any_of(holdings_.roots.begin(), holdings_.roots.end(), [&](const StoredRoot* root) {
           return root->seal && store::is_in_scope(name, fs::join(root->layout.prefix, root->layout.stem));
         });
}

void Cataloguer::add_foreign() {
  for (const auto& [name, object] : holdings_.foreign) {
    if (is_folder_mark(object) && !name.ends_with('/')) continue;
    InScope item = foreign_item(object);
    if (must_be_sealed(name)) {
      item = {skipped_entry(item.entry.path, {Reason::not_sealed,
                                              "it is not part of the sealed upload, so anyone may have put it there"})};
    }
    // What lies in the folder of a save has to arrive with it.
    for (auto above = fs::parent_of(item.entry.path); !above.empty() && !item.entry.save;
         above = fs::parent_of(above)) {
      if (const auto folder = recorded_.find(above); folder != recorded_.end())
        item.entry.save = items_[folder->second].entry.save;
    }
    const auto recorded = recorded_.find(item.entry.path);
    const bool known_folder =
        item.entry.is_folder() && recorded != recorded_.end() && items_[recorded->second].entry.is_folder();
    if (!known_folder) items_.push_back(std::move(item));
  }
}

std::vector<Entry> Cataloguer::entries() const {
  std::vector<Entry> entries;
  entries.reserve(items_.size());
  for (const InScope& item : items_) entries.push_back(item.entry);
  return entries;
}

/// For what was stored without a row.
void Cataloguer::complete_table() {
  std::vector<Entry> all = entries();
  checkpoint::find_saves(all);
  for (std::size_t index = 0; index < all.size(); ++index) {
    const bool is_passed_over = picks() && all[index].save && all[index].save->kind >= Save::Kind::rolling;
    is_unfinished_ = is_unfinished_ || (items_[index].is_to_come && !is_passed_over);
    items_[index].entry = std::move(all[index]);
  }
}

void Cataloguer::note_problem(Problem problem) {
  const std::string_view path =
      location_.name.empty() ? std::string_view(location_.bucket) : fs::name_of(location_.name);
  catalog_.problems.push_back({std::string(path), std::move(problem)});
}

void Cataloguer::make_paths_local() {
  for (InScope& item : items_) {
    const std::string name = std::exchange(item.entry.path, location_.local_path(item.entry.path));
    if (item.entry.save && !item.entry.save->run.empty() && !fs::is_beneath(item.entry.path, item.entry.save->run))
      item.entry.save = {};
    if (const std::optional<std::string> fault = fault_in_path(item.entry.path)) {
      item = {skipped_entry(stand_in_for(item.entry.path),
                            {Reason::bad_name, cat("the name ", quote(name), " is not safe to write: ", *fault)})};
    }
  }
}

/// A bucket can hold both `a` and `a/b`, and a disk cannot. Folders come first, and what is skipped anyway comes last.
void Cataloguer::rename_clashes() {
  PathSpace space;
  for (const InScope& item : items_) {
    if (item.entry.kind == EntryKind::skipped) continue;
    space.add_folder(item.entry.is_folder() ? item.entry.path : fs::parent_of(item.entry.path));
  }
  for (InScope& item : items_) {
    if (item.entry.is_folder() || item.entry.kind == EntryKind::skipped || space.claim(item.entry.path)) continue;
    item = {skipped_entry(item.entry.path, {Reason::name_clash, cat("the bucket also has a folder or link named ",
                                                                    quote(item.entry.path))})};
  }
  for (InScope& item : items_) {
    if (item.entry.kind == EntryKind::skipped) item.entry.path = space.claim_near(item.entry.path);
  }
}

void Cataloguer::put_in_order() {
  std::sort(items_.begin(), items_.end(),
            [](const InScope& a, const InScope& b) { return path_less(a.entry.path, b.entry.path); });
  std::vector<InScope> ordered;
  ordered.reserve(items_.size());
  for (const EntryIndex index : checkpoint::arrival_order(entries())) ordered.push_back(std::move(items_[index]));
  items_ = std::move(ordered);
}

/// Uploads may differ in chunk size, and a listing has one. It is the one that keeps the most bytes under hashes.
std::uint32_t Cataloguer::choose_chunk_size() const {
  std::map<std::uint32_t, std::uint64_t> bytes_by_size;
  std::uint64_t total = 0;
  for (const InScope& item : items_) {
    total += item.entry.size;
    if (item.file != nullptr) bytes_by_size[item.file->content->chunk_size] += item.entry.size;
  }
  std::erase_if(bytes_by_size, [&](const auto& pair) { return total / pair.first + items_.size() > kMostChunks; });
  const auto best = std::max_element(bytes_by_size.begin(), bytes_by_size.end(),
                                     [](const auto& a, const auto& b) { return a.second < b.second; });
  return best == bytes_by_size.end() ? chunk_size_for(total) : best->first;
}

}  // namespace

Catalog make_catalog(const store::Location& location, const store::Holdings& holdings, OnWatch on_watch,
                     const Options& options, bool is_following) {
  return Cataloguer(location, holdings, on_watch, options).run(is_following);
}

}  // namespace ptx::receiver
