#include "sender/store/prune.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/checkpoint/notes.hpp"
#include "common/fs/path.hpp"
#include "common/store/compare.hpp"
#include "common/store/recorded_best.hpp"
#include "common/store/survey.hpp"
#include "sender/store/prune_choice.hpp"

namespace ptx::sender {
namespace {

using checkpoint::Save;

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
  bool is_confirmed(const Save& save);
  std::string best_in(const Save& save);
  void delete_pruned();

  store::ObjectStore& store_;
  Session& session_;
  store::Index& index_;
  store::Manifest& manifest_;
  std::vector<Entry> entries_;
  std::map<const Save*, bool> confirmed_;
};

std::vector<Checkpoint> Pruner::run(unsigned keep_last) {
  const Options& options = session_.options();
  entries_ = manifest_.entries([](const store::Record&) { return true; });
  checkpoint::declare_checkpoints(entries_, options.checkpoints);
  const std::vector<Save> saves = checkpoint::find_saves(entries_);
  const StoredEvidence evidence{[this](const Save& save) { return is_confirmed(save); },
                                [this](const Save& save) { return best_in(save); }};
  std::vector<Checkpoint> gone;
  for (const Save* save : choose_to_prune(entries_, saves, keep_last, evidence)) {
    if (!is_in_scope(fs::parent_of(save->summary.path))) continue;
    gone.push_back(save->summary);
    for (const EntryIndex entry : save->entries) {
      manifest_.pruned.erase(entries_[entry].path);
      manifest_.pruned.insert(manifest_.records.extract(entries_[entry].path));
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

bool Pruner::is_confirmed(const Save& save) {
  const auto [known, is_new] = confirmed_.try_emplace(&save, false);
  if (!is_new) return known->second;
  std::atomic<bool> is_whole = true;
  store::run_in_lanes(session_, session_.stop(), save.entries.size(), [&](std::size_t i, const Stop& stop) {
    const store::Record& record = *manifest_.find(entries_[save.entries[i]].path);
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
  return known->second = is_whole;
}

std::string Pruner::best_in(const Save& save) {
  std::string noted = checkpoint::noted_best(save, entries_);
  const store::Record* state = manifest_.find(fs::join(save.summary.path, checkpoint::kTrainerState));
  if (!noted.empty() || state == nullptr || manifest_.seal) return noted;
  // ptx 1.0.0 made no note of it.
  std::optional<store::Object> object = find_proven(*state, session_.stop());
  if (!object)
    throw store::Refusal(store::Refusal::Cause::gone,
                         cat(quote(state->entry.path), " changed just now. Run this again"));
  object->crc32c = state->content->crc32c;
  return store::read_recorded_best(store_, *object, session_.stop());
}

/// Markers go first, for those who read the store without its index.
void Pruner::delete_pruned() {
  std::vector<Entry> entries;
  for (const auto& [path, record] : manifest_.pruned) entries.push_back(record.entry);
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
