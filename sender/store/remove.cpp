#include "sender/store/remove.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "sender/store/prune.hpp"

namespace ptx::sender {
namespace {

using store::Known;
using store::KnownPtr;
using store::RecordKind;
using store::StoredFile;

constexpr std::chrono::hours kSenderMayBeAlive{1};

/// What is to go from one root.
class Removal {
 public:
  /// The journal must have just looked closely at all of it.
  Removal(store::Journal& journal, const FileNames& shown);

  [[nodiscard]] bool has_work() const;
  /// The addresses of the runs that would lose something.
  [[nodiscard]] std::vector<std::string> find_runs() const;
  [[nodiscard]] bool has_recent_sender() const;
  [[nodiscard]] bool is_repeated() const;
  /// Finishes what an earlier deletion left, and deletes nothing else.
  void finish_earlier() { Sweeper(journal_).drop({}); }
  void carry_out();

 private:
  [[nodiscard]] bool covers(std::string_view path) const {
    return store::is_in_scope(fs::join(journal_.root().layout.prefix, path), location_.name);
  }
  [[nodiscard]] std::size_t count_covered(const Known& record) const {
    return std::ranges::count_if(record.files, [&](const StoredFile& file) { return covers(file.entry.path); });
  }
  [[nodiscard]] std::string url_of(std::string_view path) const {
    return location_.url_of(fs::join(journal_.root().layout.prefix, path));
  }
  void choose(const Known& commit, const FileNames& shown);

  store::Journal& journal_;
  const store::View& view_;
  const store::Location& location_;
  bool takes_all_;
  DoomedFiles doomed_;
};

Removal::Removal(store::Journal& journal, const FileNames& shown)
    : journal_(journal),
      view_(journal.view()),
      location_(journal.store().location()),
      takes_all_(covers(journal.root().layout.stem)) {
  if (const std::string fault = journal.fault(); !fault.empty() && !takes_all_) {
    throw Error(ErrorKind::remote, cat("nothing was deleted, since ", fault, ". Send again to mend that"),
                ErrorCode::unreadable_index);
  }
  for (const auto& [folder, run] : view_.runs()) {
    for (const Known* save : run) choose(*save, shown);
  }
  for (const auto& [id, record] : view_.records()) {
    if (record->is_visible() && !record->row) choose(*record, shown);
  }
}

void Removal::choose(const Known& commit, const FileNames& shown) {
  const auto has_shown_twin = [&](const StoredFile& file) {
    return std::ranges::any_of(view_.versions_of(file.entry.path), [&](const store::RecordedFile& use) {
      return shown.contains(name_of(*use.record, *use.file)) && (!file.has_data() || file.has_data_of(*use.file));
    });
  };
  const bool is_another_save = commit.row && std::ranges::any_of(commit.files, [&](const StoredFile& file) {
                                 return file.has_data() && !has_shown_twin(file);
                               });
  std::set<const StoredFile*> files;
  bool is_named = false;
  for (const StoredFile& file : commit.files) {
    // A duplicate is not shown, and would be once its twin had gone.
    const bool goes = takes_all_ || shown.contains(name_of(commit, file)) ||
                      (!is_another_save && has_shown_twin(file) &&
                       view_.naming_of({&commit, &file}) == store::Entitlement::duplicate);
    if (!goes) continue;
    files.insert(&file);
    is_named = is_named || (commit.row && file.entry.path == commit.row->path());
  }
  if (files.empty()) return;
  if (commit.row && files.size() < commit.files.size()) {
    if (!is_named) {
      throw Error(ErrorKind::usage, cat(quote(location_.url()), " is only a part of the save ",
                                        quote(url_of(commit.row->path())), ", which goes whole or not at all"));
    }
    for (const StoredFile& file : commit.files) files.insert(&file);
  }
  doomed_[commit.shared_from_this()] = std::move(files);
}

bool Removal::has_work() const {
  return !doomed_.empty() || std::ranges::any_of(view_.records(), [&](const auto& named) {
    return takes_all_ || (!named.second->is_visible() && count_covered(*named.second) != 0);
  });
}

std::vector<std::string> Removal::find_runs() const {
  std::set<std::string> runs;
  std::set<std::string> models;
  for (const auto& [commit, files] : doomed_) {
    if (commit->row) (commit->row->kind >= Save::Kind::rolling ? runs : models).insert(commit->row->run);
  }
  // A final model may lie in a folder of its run, or above the folder of its checkpoints.
  std::erase_if(models, [&](const std::string& model) {
    return std::ranges::any_of(
        runs, [&](const std::string& run) { return store::is_in_scope(model, run) || store::is_in_scope(run, model); });
  });
  runs.merge(models);
  if (runs.empty() && !doomed_.empty()) runs.insert(journal_.root().layout.stem);
  std::vector<std::string> urls;
  urls.reserve(runs.size());
  for (const std::string& run : runs) urls.push_back(url_of(run));
  return urls;
}

/// This machine's clock will do, since the drop keeps the store right whatever a sender does.
bool Removal::has_recent_sender() const {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  const Known* last_save = nullptr;
  const auto is_recent = [&](const Known& record) {
    return !record.objects.empty() &&
           now - std::chrono::nanoseconds(record.objects.front().updated_ns) < kSenderMayBeAlive;
  };
  for (const auto& [id, record] : view_.records()) {
    if (record->is(RecordKind::claim) && record->protects() && (takes_all_ || count_covered(*record) != 0) &&
        is_recent(*record))
      return true;
    if (record->is_visible() && (last_save == nullptr || record->age() > last_save->age())) last_save = record.get();
  }
  // Between two saves a watch has no claim.
  return view_.phase() == store::Phase::watching && last_save != nullptr && is_recent(*last_save) &&
         (takes_all_ || count_covered(*last_save) != 0);
}

/// Whether the one save or file that would go has its name only since another version was dropped. Someone who runs
/// `ptx rm` again after a crash means that one.
bool Removal::is_repeated() const {
  if (takes_all_ || doomed_.size() != 1) return false;
  const bool heeds_drops = !journal_.store().session().options().overwrite;
  return std::ranges::any_of(doomed_.begin()->second, [&](const StoredFile* file) {
    return covers(file->entry.path) &&
           std::ranges::any_of(view_.at(file->entry.path), [&](const store::RecordedFile& use) {
             const bool is_going = use.record->is(RecordKind::commit) ? use.record->standing == store::Validity::dropped
                                                                      : use.record->is(RecordKind::drop) && heeds_drops;
             return is_going && use.file->has_data() && !use.file->has_data_of(*file);
           });
  });
}

void Removal::carry_out() {
  // A claim that also announces files elsewhere is all that says that those are still to come.
  std::set<store::Tag> claims;
  std::vector<KnownPtr> rest;
  for (const auto& [id, record] : view_.records()) {
    const bool is_covered = takes_all_ || (!record->files.empty() && count_covered(*record) == record->files.size());
    if (record->is(RecordKind::claim) && is_covered) claims.insert(id);
    if (takes_all_ && record->is_visible() && !record->row) {
      rest.push_back(record);
      doomed_.erase(record);
    }
  }
  Sweeper sweeper(journal_);
  const Sweeper::GivesUp gives_up = [&](const Known& claim) { return claims.contains(claim.id()); };
  sweeper.drop({}, gives_up);
  delete_files(sweeper, doomed_);
  sweeper.drop(std::move(rest), gives_up);
  // The head stays, since a sender that has seen it would write no other.
  if (view_.records().empty()) journal_.spend_reserve(journal_.store().session().stop());
}

}  // namespace

void remove_from_store(store::ObjectStore& store, const FileNames& shown, const store::Writer& writer) {
  const Options& options = store.session().options();
  const std::string url = quote(store.location().url());
  std::list<store::Journal> journals = open_journals(store, writer);
  std::vector<Removal> removals;
  std::vector<std::string> runs;
  for (store::Journal& journal : journals) {
    Removal removal(journal, shown);
    if (!removal.has_work()) continue;
    std::ranges::move(removal.find_runs(), std::back_inserter(runs));
    removals.push_back(std::move(removal));
  }
  if (removals.empty()) throw nothing_recorded(store.location());
  if (runs.size() > 1) {
    throw Error(ErrorKind::usage,
                cat(url, " holds ", runs.size(), " runs, and ptx deletes one at a time: ", store::quote_some(runs)));
  }
  if (!options.overwrite && std::ranges::any_of(removals, std::mem_fn(&Removal::has_recent_sender))) {
    throw Error(ErrorKind::remote,
                cat("a sender has been at work in ", url,
                    " within the hour, and has not finished. If it has stopped for good, add --overwrite"),
                ErrorCode::destination_busy);
  }
  for (Removal& removal : removals) {
    if (!removal.is_repeated()) continue;
    if (!options.dry_run) removal.finish_earlier();
    throw Error(ErrorKind::remote,
                cat(url,
                    " has been deleted, and another version has had its name since. To delete that one too, run "
                    "this again with --overwrite"),
                ErrorCode::destination_busy);
  }
  if (options.dry_run) return;
  for (Removal& removal : removals) removal.carry_out();
}

}  // namespace ptx::sender
