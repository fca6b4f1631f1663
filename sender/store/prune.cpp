#include "sender/store/prune.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/checkpoint/markers.hpp"
#include "common/checkpoint/retention.hpp"
#include "common/fs/path.hpp"
#include "common/store/compare.hpp"
#include "common/store/stored_saves.hpp"
#include "common/store/survey.hpp"

namespace ptx::sender {
namespace {

using checkpoint::RankedSave;

class Pruner {
 public:
  Pruner(store::ObjectStore& store, store::Index& index, store::Manifest& manifest)
      : store_(store), session_(store.session()), index_(index), manifest_(manifest) {}

  std::vector<Checkpoint> run(unsigned keep_last);

 private:
  [[nodiscard]] bool is_in_scope(std::string_view path) const {
    return store::is_in_scope(fs::join(manifest_.layout.prefix, path), store_.location().name);
  }
  std::optional<store::Object> find_proven(const store::Record& record, const Stop& stop);
  bool is_confirmed(const RankedSave& save);
  void delete_pruned();

  store::ObjectStore& store_;
  Session& session_;
  store::Index& index_;
  store::Manifest& manifest_;
  std::vector<Entry> entries_;
};

std::vector<Checkpoint> Pruner::run(unsigned keep_last) {
  const Options& options = session_.options();
  entries_ = manifest_.entries([](const store::Record&) { return true; }, options.checkpoints);
  store::read_missing_rows(store_, entries_, keep_last + 1, [&](EntryIndex index) {
    return manifest_.seal ? std::nullopt : find_proven(*manifest_.find(entries_[index].path), session_.stop());
  });
  std::vector<Checkpoint> gone;
  for (const checkpoint::Run& run : checkpoint::read_table(entries_).runs) {
    if (!is_in_scope(run.folder)) continue;
    const std::vector<checkpoint::Keep> answers = checkpoint::decide_retention(
        run, entries_, keep_last, [this](const RankedSave& save) { return is_confirmed(save); });
    if (const std::optional<Notice> warning = checkpoint::explain_retention(run, entries_, answers))
      session_.notice_once(warning->severity, warning->code, warning->text);
    for (std::size_t place = 0; place < answers.size(); ++place) {
      if (answers[place] != checkpoint::Keep::no) continue;
      gone.push_back(run.saves[place].summary);
      for (const EntryIndex entry : run.saves[place].members) {
        manifest_.pruned.erase(entries_[entry].path);
        manifest_.pruned.insert(manifest_.records.extract(entries_[entry].path));
      }
    }
  }
  if (options.dry_run || manifest_.pruned.empty()) return gone;
  // Readers leave a checkpoint out from this write on, so none ever sees part of one.
  index_.save(manifest_, false, session_.stop());
  delete_pruned();
  index_.save(manifest_, false, session_.stop());
  return gone;
}

/// The record's object, if it is the one that was recorded.
std::optional<store::Object> Pruner::find_proven(const store::Record& record, const Stop& stop) {
  std::optional<store::Object> object = store_.stat(manifest_.object_name(record), stop);
  if (object && record.fit_of(*object) == store::Fit::unproven)
    object->crc32c = store::crc32c_of(store_, *object, stop);
  return object && record.fit_of(*object) == store::Fit::yes ? object : std::nullopt;
}

bool Pruner::is_confirmed(const RankedSave& save) {
  std::atomic<bool> is_whole = true;
  store::run_in_lanes(session_, session_.stop(), save.members.size(), [&](std::size_t i, const Stop& stop) {
    const store::Record& record = *manifest_.find(entries_[save.members[i]].path);
    if (!record.content) return;
    const bool lacks_table = record.has_table_apart() && !record.content->table &&
                             !store_.stat(manifest_.layout.table_name(record.content->id), stop);
    if (lacks_table || !find_proven(record, stop)) is_whole = false;
  });
  if (!is_whole) {
    session_.notice_once(
        Severity::warning, NoticeCode::object_changed,
        cat(quote(save.summary.path), " is not in the store as ptx recorded it, so it is neither counted nor deleted"));
  }
  return is_whole;
}

/// Markers go first, for those who read the store without its index.
void Pruner::delete_pruned() {
  std::vector<Entry> entries;
  for (const auto& [path, record] : manifest_.pruned) entries.push_back(record.entry);
  store::complete_table(entries);
  std::vector<bool> is_marker(entries.size());
  for (const checkpoint::Marker& marker : checkpoint::find_markers(entries)) is_marker[marker.entry] = true;
  // A kept version of a sealed file shares its object.
  std::set<std::string> in_use;
  for (const auto& [path, record] : manifest_.records) in_use.insert(manifest_.object_name(record));
  for (const bool markers : {true, false}) {
    store::run_in_lanes(session_, session_.stop(), entries.size(), [&](std::size_t i, const Stop& stop) {
      const store::Record& record = manifest_.pruned.at(entries[i].path);
      if (is_marker[i] != markers || !record.content || in_use.contains(manifest_.object_name(record))) return;
      if (const std::optional<store::Object> object = find_proven(record, stop)) store_.remove(*object, stop);
    });
  }
  manifest_.pruned.clear();
}

}  // namespace

std::vector<Checkpoint> prune_root(store::ObjectStore& store, store::Index& index, store::Manifest& manifest,
                                   unsigned keep_last) {
  return Pruner(store, index, manifest).run(keep_last);
}

std::vector<Checkpoint> prune_store(store::ObjectStore& store, unsigned keep_last) {
  const store::Location& location = store.location();
  store::Survey survey(store, false);
  survey.take();
  if (survey.holdings().manifests.empty()) {
    throw NotFound(cat("ptx has recorded nothing at ", quote(location.url()),
                       ", and prunes only what it has sent. See what is there with `ptx ls`"));
  }
  for (const auto& [head, stored] : survey.holdings().manifests) {
    if (!stored.fault.empty())
      throw Error(ErrorKind::remote,
                  cat("nothing was pruned, since ", stored.fault, ". Send again with --overwrite to mend that"),
                  ErrorCode::unreadable_index);
  }
  std::vector<Checkpoint> gone;
  for (const auto& [head, stored] : survey.holdings().manifests) {
    store::Index& index = survey.index(head);
    index.refresh({}, true, store.session().stop());
    store::Manifest manifest = index.manifest();
    for (Checkpoint& checkpoint : prune_root(store, index, manifest, keep_last)) {
      checkpoint.path = location.local_path(fs::join(manifest.layout.prefix, checkpoint.path));
      gone.push_back(std::move(checkpoint));
    }
  }
  return gone;
}

}  // namespace ptx::sender
