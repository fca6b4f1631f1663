#include "common/store/migrate/old_index.hpp"

#include <algorithm>
#include <set>

#include "common/base/text.hpp"
#include "common/checkpoint/find_saves.hpp"
#include "common/checkpoint/table.hpp"
#include "common/fs/path.hpp"
#include "common/store/choose_seal.hpp"
#include "common/store/compare.hpp"
#include "common/store/migrate/old_format.hpp"
#include "common/store/stored_saves.hpp"

namespace ptx::store::migrate {
namespace {

/// Of each run, so many of the newest saves are asked which is the best, if their sender made no note of it.
constexpr std::size_t kNewestAsked = 3;

struct IndexObject {
  Object object;
  OldLabel label;
  std::optional<Bytes> bytes;
};

void note_fault(OldIndex& index, const Object& part, const Malformed& error) {
  index.fault = cat(quote(part.name), " is unusable: ", error.what());
}

/// In the order of their names, which is that of their writing.
std::vector<IndexObject> list_parts(ObjectStore& store, const RootNames& layout, std::optional<Seal>& seal,
                                    OldIndex& index, const Stop& stop) {
  std::map<std::string, Object> objects;
  std::vector<LabelledName> names;
  store.list({layout.old_index_folder(), true}, [&](const Object& object) { objects[object.name] = object; }, stop);
  std::erase_if(objects, [](const auto& named) { return !LabelledName::parse(fs::name_of(named.first)); });
  names.reserve(objects.size());
  for (const auto& [name, object] : objects) names.push_back(LabelledName::parse(fs::name_of(name)).value());
  choose_seal(store, layout, names, seal);
  std::vector<IndexObject> parts;
  auto name = names.begin();
  for (const auto& [ignored, object] : objects) {
    try {
      parts.push_back({object, decode_old_label(*name++, seal)});
    } catch (const Malformed& error) {
      note_fault(index, object, error);
    }
  }
  return parts;
}

OldState read_parts(ObjectStore& store, std::vector<IndexObject> parts, const std::optional<Seal>& seal,
                    OldIndex& index, const Stop& stop) {
  std::map<Tag, const IndexObject*> starts;  // Of each group, the first part that counts.
  for (const IndexObject& part : parts) {
    if (part.label.ends_group || !starts.contains(part.label.group)) starts[part.label.group] = &part;
  }
  const auto counts = [&](const IndexObject& part) {
    return &part >= starts.at(part.label.group) && !part.label.ends_group;
  };
  run_in_lanes(store.session(), stop, parts.size(), [&](std::size_t i, const Stop& lane) {
    const auto keep = [&](Bytes& bytes) {
      parts[i].bytes = bytes;
      unprotect(bytes, "part", bytes_of(fs::name_of(parts[i].object.name)), seal);
    };
    try {
      if (counts(parts[i])) read_own(store, parts[i].object, keep, lane);
    } catch (const Malformed&) {
      parts[i].bytes.emplace();  // It is named below.
    }
  });
  OldState state;
  for (IndexObject& part : parts) {
    try {
      if (part.bytes) read_part(*part.bytes, fs::name_of(part.object.name), part.label.group, seal, state);
      if (counts(part)) state.paths.try_emplace(part.label.group, 1);  // One that has gone leaves its group short.
      state.phase = part.label.phase.value_or(state.phase);
      index.parts.push_back(part.object);
    } catch (const Malformed& error) {
      note_fault(index, part.object, error);
    }
  }
  for (const auto& [path, file] : state.files) state.paths[file.group] -= state.paths[file.group] > 0 ? 1 : 0;
  const bool is_short = std::any_of(state.paths.begin(), state.paths.end(), [](auto& left) { return left.second > 0; });
  if (index.fault.empty() && (is_short || starts.size() < state.groups))
    index.fault = cat("an object is missing from ", quote(fs::parent_of(parts.front().object.name)));
  return state;
}

/// Turns each run into one branch of commits.
class Converter {
 public:
  Converter(ObjectStore& store, const RootNames& layout, const std::optional<Seal>& seal, OldState state)
      : store_(store), layout_(layout), seal_(seal), state_(std::move(state)) {}

  std::vector<Record> run() && {
    sort_files();
    find_rows();
    std::vector<bool> is_taken(files_.size());
    for (const checkpoint::Run& run : checkpoint::read_table(entries_).runs) {
      for (auto save = run.saves.rbegin(); save != run.saves.rend(); ++save) {
        if (save->row->kind == Save::Kind::unknown) continue;
        for (const EntryIndex index : save->members) is_taken[index] = true;
        add_save(*save);
      }
    }
    Record others;
    for (EntryIndex index = 0; index < files_.size(); ++index) {
      if (!is_taken[index]) add_file(index, others);
    }
    if (!pruned_.files.empty()) add({.label = {RecordKind::drop}, .files = pruned_.files, .targets = {add(pruned_)}});
    add(std::move(others));
    if (!claim_.files.empty()) add(std::move(claim_));
    return std::move(records_);
  }

 private:
  void sort_files() {
    for (const auto& [path, file] : state_.files) {
      if (file.state == OldFile::State::pruned && file.content) pruned_.files.push_back(file);
      if (file.state != OldFile::State::live) continue;
      if (file.is_pending && file.entry.kind == EntryKind::file) {
        claim_.files.push_back({file.entry});
        // An older version's size and time must not make it seem finished.
        if (file.content) claim_.files.back().entry.mtime_ns = 0;
      }
      // 1.1.0 recorded the checkpoints that it had pruned again, as empty folders.
      if (file.entry.kind == EntryKind::checkpoint && !has_anything_in(path)) continue;
      files_.push_back(&file);
      entries_.push_back(file.entry);
    }
  }

  [[nodiscard]] bool has_anything_in(const std::string& folder) const {
    for (auto next = state_.files.lower_bound(folder + '/');
         next != state_.files.end() && fs::is_beneath(next->first, folder); ++next) {
      if (next->second.state == OldFile::State::live && !next->second.entry.is_folder()) return true;
    }
    return false;
  }

  void find_rows() {
    checkpoint::Rules rules;
    for (const OldFile* file : files_) {
      if (file->is_declared) rules.declared.insert(file->entry.path);
    }
    checkpoint::find_saves(entries_, rules);
    checkpoint::revise_rows(entries_, [&](Save& row, std::span<const EntryIndex> members) {
      for (const EntryIndex index : members) {
        const OldFile& file = *files_[index];
        if (!file.best.empty()) row.best = {file.best};
        // One file's last version stayed whole while the next went up.
        const bool is_lacking = file.is_unfinished || (file.is_pending && row.files > 1);
        if (row.fault != Save::Fault::none || !is_lacking) continue;
        row.fault = Save::Fault::incomplete;
        row.culprit = fs::name_of(file.entry.path);
      }
    });
    read_missing_rows(store_, entries_, kNewestAsked, [&](EntryIndex index) {
      const OldFile& file = *files_[index];
      std::optional<Object> object;
      if (file.content && !seal_) object = store_.stat(layout_.plain_name(file.entry.path), store_.session().stop());
      return object && file.content->may_fit(*object) ? object : std::nullopt;
    });
  }

  /// A file that never went up is only in the claim.
  void add_file(EntryIndex index, Record& commit) const {
    if (entries_[index].kind == EntryKind::file && !files_[index]->content) return;
    StoredFile& file = commit.files.emplace_back(StoredFile{entries_[index], files_[index]->content});
    file.entry.save = {};
  }

  void add_save(const checkpoint::RankedSave& save) {
    Record commit{.row = save.row, .branch = tag_of("converted")};
    for (const EntryIndex index : save.members) add_file(index, commit);
    if (std::none_of(commit.files.begin(), commit.files.end(), [](auto& file) { return !file.entry.is_folder(); }))
      return;
    commit.label.sequence = records_.size() + 1;
    if (save.is_superseded) commit.label.series = series_of(commit);
    add(std::move(commit));
  }

  Tag add(Record record) {
    Label& label = record.label;
    label.number = records_.size() + 1;
    label.phase = state_.phase;
    label.name = tag_of(record.row ? record.row->path() : "");
    label.id = tag_of(text_of(encode_record(record, seal_)));
    return records_.emplace_back(std::move(record)).id();
  }

  ObjectStore& store_;
  const RootNames& layout_;
  const std::optional<Seal>& seal_;
  const OldState state_;
  std::vector<const OldFile*> files_;
  std::vector<Entry> entries_;  ///< Beside those.
  Record claim_{.label = {RecordKind::claim}};
  Record pruned_;
  std::vector<Record> records_;
};

}  // namespace

bool is_old_head(ByteView head) {
  return text_of(head).starts_with("PTXM\x01") || text_of(head) == "PTXM\x02 see .index\n";
}

OldIndex read_old_index(ObjectStore& store, const RootNames& layout, ByteView head, std::optional<Seal>& seal,
                        const Stop& stop) {
  const bool is_manifest = text_of(head).starts_with("PTXM\x01");
  OldIndex index;
  std::vector<IndexObject> parts;
  try {
    parts = list_parts(store, layout, seal, index, stop);
  } catch (const Refusal& refusal) {
    if (!refusal.is_denial() || !is_manifest) throw;  // A manifest needs no right to list.
  }
  if (parts.empty() && !is_manifest) index.fault = cat(quote(layout.old_index_folder()), " is empty");
  if (parts.empty() && is_manifest) choose_seal(store, layout, std::array{LabelledName()}, seal);
  OldState state = read_parts(store, std::move(parts), seal, index, stop);
  if (is_manifest && seal) index.fault = cat("a plain manifest was put in the place of ", quote(layout.head()));
  if (is_manifest && !seal) read_manifest(head, state);
  index.id = state.id;
  index.records = Converter(store, layout, seal, std::move(state)).run();
  return index;
}

void remove_parts(ObjectStore& store, std::span<const Object> parts, const Stop& stop) {
  try {
    run_in_lanes(store.session(), stop, parts.size(),
                 [&](std::size_t i, const Stop& lane) { store.remove(parts[i], lane); });
  } catch (const Refusal& refusal) {
    store.session().notice(Severity::detail, NoticeCode::diagnostic, refusal.what());
  }
}

Hash old_sealed_id(const Seal& seal, const StoredFile& file) {
  return seal.disguise(bytes_of(cat(text_of(file.content->fingerprint), file.entry.path)));
}

}  // namespace ptx::store::migrate
