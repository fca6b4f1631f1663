#include "sender/store/prune.hpp"

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "common/checkpoint/find_saves.hpp"
#include "common/checkpoint/name.hpp"
#include "common/checkpoint/retention.hpp"
#include "common/fs/path.hpp"
#include "common/model/replace_policy.hpp"
#include "common/store/parts.hpp"
#include "common/store/stored_saves.hpp"
#include "common/store/survey.hpp"

namespace ptx::sender {
namespace {

using checkpoint::RankedSave;
using store::Known;
using store::KnownPtr;
using store::RecordedFile;
using store::StoredFile;
using Proof = store::Journal::Proof;

/// So that the drop fits into the room that a full store's reserve makes.
constexpr std::size_t kMostFilesPerDrop = 200;

bool has_all_weights(const Known& commit) {
  std::vector<const Entry*> members;
  members.reserve(commit.files.size());
  for (const StoredFile& file : commit.files) members.push_back(&file.entry);
  return checkpoint::count_whole_weights(members) != 0;
}

/// Asks decide_retention() about each line of descent. A file goes if all those that have it agree.
class Pruner {
 public:
  Pruner(store::Journal& journal, unsigned keep_last, const Branches* own)
      : journal_(journal),
        view_(journal.view()),
        session_(journal.store().session()),
        keep_last_(keep_last),
        own_(own) {}

  std::vector<Checkpoint> choose();
  /// Those of the checkpoints that were chosen, by their commits.
  [[nodiscard]] const DoomedFiles& files() const { return files_; }

 private:
  struct Lineage {
    std::vector<Entry> entries;
    std::vector<RecordedFile> uses;  ///< Beside those.
    std::set<const Known*> guests;   ///< Saves of other lines, which it needs.
    bool is_foreign =
        false;  ///< It is another experiment's, and only says which of the saves that it shares must stay.
  };

  using Runs = std::map<std::string_view, std::vector<const Known*>>;
  using Rows = std::map<const Known*, Save>;

  [[nodiscard]] Lineage find_others() const;
  static void add_descent(const Known& tip, const Runs& runs, std::string_view folder, const Rows& rows, Lineage& line);
  static void add_save(const Known& save, const Save& row, Lineage& line);
  void judge(Lineage line, std::optional<std::string_view> folder);
  std::vector<checkpoint::Keep> decide(const checkpoint::Run& run, const Lineage& line);
  bool is_confirmed(const RankedSave& save, const Lineage& line, Proof proof = Proof::version);
  void require_a_model(const checkpoint::Run& run, const Lineage& line);

  store::Journal& journal_;
  const store::View& view_;
  Session& session_;
  unsigned keep_last_;
  const Branches* own_;
  std::map<const StoredFile*, bool> confirmed_;  ///< By each save's first file, as are the candidates.
  std::map<const StoredFile*, std::pair<Checkpoint, std::vector<RecordedFile>>> candidates_;
  std::set<const StoredFile*> kept_;
  DoomedFiles files_;
};

/// The files that belong to no save.
Pruner::Lineage Pruner::find_others() const {
  Lineage others;
  for (const auto& [id, record] : view_.records()) {
    for (const StoredFile& file :
         record->is_visible() && !record->row ? std::span(record->files) : std::span<StoredFile>()) {
      if (view_.naming_of({record.get(), &file}) != store::Entitlement::own) continue;
      others.entries.push_back(file.entry);
      others.uses.push_back({record.get(), &file});
    }
  }
  return others;
}

std::vector<Checkpoint> Pruner::choose() {
  Lineage others = find_others();
  judge(others, std::nullopt);
  std::erase_if(others.uses, [](const RecordedFile& use) { return use.file->entry.target().empty(); });
  std::erase_if(others.entries, [](const Entry& entry) { return entry.target().empty(); });

  const auto runs = view_.runs();
  for (const auto& [folder, run] : runs) {
    if (const std::vector<const Known*> pieces = store::find_pieces(run); !pieces.empty()) {
      session_.notice_once(Severity::warning, NoticeCode::not_pruned,
                           cat("nothing is pruned from ", quote(folder),
                               ", since senders that ran at once have each sent other files as ",
                               quote(pieces.front()->row->name), ". They may be the pieces of one save"));
      continue;
    }
    const Rows rows = store::order_rows(run);
    for (const Known* tip : store::find_tips(run)) {
      Lineage line = others;
      line.is_foreign = own_ != nullptr && !own_->ends_in(*tip);
      add_descent(*tip, runs, folder, rows, line);
      judge(std::move(line), folder);
    }
  }

  std::vector<Checkpoint> gone;
  for (const auto& [first, candidate] : candidates_) {
    if (kept_.contains(first)) continue;
    Checkpoint& save = gone.emplace_back(candidate.first);
    if (view_.naming_of(candidate.second.front()) != store::Entitlement::own)
      save.path = replaced_name(save.path, save.time);
    for (const RecordedFile& use : candidate.second) files_[use.record->shared_from_this()].insert(use.file);
  }
  std::sort(gone.begin(), gone.end(),
            [](const Checkpoint& a, const Checkpoint& b) { return path_less(b.path, a.path); });
  return gone;
}

/// Adds the saves that lead to `tip`, and their best. `rows` are those of the run in `folder`.
void Pruner::add_descent(const Known& tip, const Runs& runs, std::string_view folder, const Rows& rows, Lineage& line) {
  std::set<std::string> names;
  std::set<std::string_view> best;
  std::vector<const Known*> descent = runs.at(folder);
  std::erase_if(descent, [&](const Known* save) { return !tip.descends_from(*save); });
  // A branch that it has left may have been written to since, which makes none of its ancestors the latest.
  const Rows own_order = store::order_rows(descent);
  for (const Known* save : descent) {
    Save row = rows.at(save);
    row.seen_at = own_order.at(save).seen_at;
    add_save(*save, row, line);
    names.insert(save->row->name);
    for (const std::string& path : save->row->best) best.insert(fs::name_of(path));
  }
  // The best may be from before it branched off, or lie in another folder.
  for (const auto& [other_folder, saves] : runs) {
    const bool is_here = other_folder == folder;
    for (const Known* save : saves) {
      if (!best.contains(fs::name_of(save->row->name)) || (is_here && names.contains(save->row->name))) continue;
      Save row = is_here ? rows.at(save) : *save->row;
      row.seen_at = 0;
      add_save(*save, row, line);
      if (is_here) line.guests.insert(save);
    }
  }
}

void Pruner::add_save(const Known& save, const Save& row, Lineage& line) {
  const SharedSave shared(row);
  for (const StoredFile& file : save.files) {
    line.entries.emplace_back(file.entry).save = shared;
    line.uses.push_back({&save, &file});
  }
}

/// Without a folder, the line has only files that were sent as no save, which --checkpoints may now call one.
void Pruner::judge(Lineage line, std::optional<std::string_view> folder) {
  const store::StoredRoot& root = journal_.root();
  const std::vector<std::string>& declared = session_.options().checkpoints;
  if (!folder && declared.empty()) return;
  if (!declared.empty()) checkpoint::find_saves(line.entries, {.checkpoints = declared});
  if (!folder) {
    store::read_missing_rows(journal_.store(), line.entries, keep_last_ + 1, [&](EntryIndex index) {
      return root.seal ? std::nullopt : journal_.store().stat(root.home_of(*line.uses[index].file), session_.stop());
    });
  }
  for (const checkpoint::Run& run : checkpoint::read_table(line.entries).runs) {
    if (folder.value_or(run.folder) != run.folder ||
        !store::is_in_scope(fs::join(root.layout.prefix, run.folder), journal_.store().location().name))
      continue;
    const std::vector<checkpoint::Keep> answers = decide(run, line);
    if (const std::optional<Notice> warning = checkpoint::explain_retention(run, line.entries, answers);
        warning && !line.is_foreign)
      session_.notice_once(warning->severity, warning->code, warning->text);
    if (keep_last_ == 0 && std::ranges::count(answers, checkpoint::Keep::no) != 0) require_a_model(run, line);
    for (std::size_t place = 0; place < answers.size(); ++place) {
      const RankedSave& save = run.saves[place];
      const RecordedFile& first = line.uses[save.members.front()];
      if (answers[place] != checkpoint::Keep::no) kept_.insert(first.file);
      if (answers[place] != checkpoint::Keep::no || line.is_foreign || line.guests.contains(first.record)) continue;
      std::vector<RecordedFile> uses;
      uses.reserve(save.members.size());
      for (const EntryIndex index : save.members) uses.push_back(line.uses[index]);
      candidates_.try_emplace(first.file, save.summary, std::move(uses));
    }
  }
}

/// The saves for whose sake others go are read first, since they may have lain there for long. A sender has just
/// written its own.
std::vector<checkpoint::Keep> Pruner::decide(const checkpoint::Run& run, const Lineage& line) {
  std::vector<checkpoint::Keep> answers = checkpoint::decide_retention(
      run, line.entries, keep_last_, [&](const RankedSave& save) { return is_confirmed(save, line); });
  if (own_ != nullptr || std::ranges::count(answers, checkpoint::Keep::no) == 0) return answers;
  for (std::size_t place = 0; place < answers.size(); ++place) {
    const RankedSave& save = run.saves[place];
    if (answers[place] == checkpoint::Keep::recent && is_confirmed(save, line) &&
        !is_confirmed(save, line, Proof::bytes))
      return decide(run, line);
  }
  return answers;
}

/// A final model must be this line's own, or lie in a folder such as `final` where no other line could claim it. One
/// from before the newest checkpoint is not what that training came to.
void Pruner::require_a_model(const checkpoint::Run& run, const Lineage& line) {
  const auto is_best = [&](const RankedSave& save) {
    return save.summary.best && is_confirmed(save, line, Proof::bytes);
  };
  const bool is_only_line = store::find_tips(view_.runs()[run.folder]).size() <= 1;
  const auto is_of_line = [&](const Known& commit) {
    if (commit.row->run == run.folder) return std::ranges::count(line.uses, &commit, &RecordedFile::record) != 0;
    return is_only_line && fs::is_beneath(commit.row->run, run.folder) &&
           checkpoint::has_word(commit.row->run.substr(run.folder.size()), "final best merged");
  };
  const auto is_final = [&](const auto& named) {
    const Known& commit = *named.second;
    return commit.row && commit.row->kind == Save::Kind::exported && commit.is_firm() && commit.is_whole() &&
           is_of_line(commit) && has_all_weights(commit) && run.latest() != nullptr &&
           !is_later(run.latest()->row->time_ns, commit.row->time_ns, kSettle) &&
           journal_.has_objects_of(commit.files, session_.stop(), Proof::bytes);
  };
  if (std::ranges::any_of(run.saves, is_best) || std::ranges::any_of(view_.records(), is_final)) return;
  throw Error(ErrorKind::remote,
              cat("nothing was pruned, since ", quote(run.folder),
                  " has neither a whole best checkpoint nor a whole final model. Give --keep-last 1, or delete it "
                  "with `ptx rm`"),
              ErrorCode::no_best_checkpoint);
}

bool Pruner::is_confirmed(const RankedSave& save, const Lineage& line, Proof proof) {
  if (line.guests.contains(line.uses[save.members.front()].record)) return false;
  const auto [known, is_new] = confirmed_.try_emplace(line.uses[save.members.front()].file, false);
  if (!is_new && (!known->second || proof == Proof::version)) return known->second;
  std::vector<StoredFile> files;
  for (const EntryIndex index : save.members) {
    if (!line.uses[index].record->is_firm()) return false;
    files.push_back(*line.uses[index].file);
  }
  known->second = journal_.has_objects_of(files, session_.stop(), proof);
  if (!known->second) {
    session_.notice_once(
        Severity::warning, NoticeCode::object_changed,
        cat(quote(save.summary.path), " is not in the store as ptx recorded it, so it is neither counted nor deleted"));
  }
  return known->second;
}

/// Adds to `paths` those that will be left with no version.
std::vector<KnownPtr> take_outdone_parts(const store::Journal& journal, unsigned keep_last,
                                         std::set<std::string>& paths) {
  std::vector<KnownPtr> commits = store::find_outdone_parts(journal.view(), keep_last);
  for (const KnownPtr& part : commits) {
    for (const StoredFile& file : part->files) {
      if (journal.view().versions_of(file.entry.path).size() == 1) paths.insert(file.entry.path);
    }
  }
  return commits;
}

}  // namespace

std::vector<Checkpoint> prune_root(store::Journal& journal, Sweeper& sweeper, unsigned keep_last,
                                   std::set<std::string>& paths, const Branches* own) {
  if (const std::string fault = journal.fault(); !fault.empty())
    throw Error(ErrorKind::remote, cat("nothing was pruned, since ", fault, ". Send again to mend that"),
                ErrorCode::unreadable_index);
  Pruner pruner(journal, keep_last, own);
  std::vector<Checkpoint> gone = pruner.choose();
  if (journal.store().session().options().dry_run) return gone;
  std::vector<KnownPtr> commits = take_outdone_parts(journal, keep_last, paths);
  for (const auto& [commit, doomed] : pruner.files()) {
    for (const StoredFile* file : doomed) paths.insert(file->entry.path);
  }
  delete_files(sweeper, pruner.files(), std::move(commits));
  return gone;
}

void delete_files(Sweeper& sweeper, const DoomedFiles& doomed, std::vector<KnownPtr> commits) {
  std::vector<KnownPtr> in_order;
  for (const auto& [commit, files] : doomed) in_order.push_back(commit);
  std::ranges::sort(in_order, {},
                    [](const KnownPtr& commit) { return std::pair(commit->label.sequence, commit->id()); });
  std::size_t files = 0;
  for (const KnownPtr& commit : in_order) {
    std::vector<StoredFile> rest;
    for (const StoredFile& file : commit->files) {
      if (!doomed.at(commit).contains(&file)) rest.push_back(file);
    }
    if (!commit->row || !rest.empty()) {
      if (!sweeper.rewrite(commit, std::move(rest)))
        throw Error(ErrorKind::remote, "a sender has changed what was to be deleted. Run this again",
                    ErrorCode::destination_busy);
      continue;
    }
    if (!commits.empty() && files + commit->files.size() > kMostFilesPerDrop) {
      sweeper.drop(std::exchange(commits, {}));
      files = 0;
    }
    for (const KnownPtr& part : commit->parts.empty() ? std::vector{commit} : commit->parts) {
      if (std::find(commits.begin(), commits.end(), part) == commits.end()) commits.push_back(part);
    }
    files += commit->files.size();
  }
  sweeper.drop(std::move(commits));
}

NotFound nothing_recorded(const store::Location& location) {
  return NotFound(cat("ptx has recorded nothing at ", quote(location.url()),
                      ", and deletes only what it has sent. See what is there with `ptx ls`"));
}

std::list<store::Journal> open_journals(store::ObjectStore& store, const store::Writer& writer) {
  const Stop& stop = store.session().stop();
  std::list<store::Journal> journals;
  for (const store::RootNames& layout : store::find_roots(store)) {
    journals.emplace_back(store, layout, writer).read_head(stop);
    journals.back().look_closely(store::Journal::Depth::all, stop);
  }
  std::erase_if(journals, [](const store::Journal& journal) { return !journal.exists(); });
  if (journals.empty()) throw nothing_recorded(store.location());
  return journals;
}

std::vector<Checkpoint> prune_store(store::ObjectStore& store, unsigned keep_last, const store::Writer& writer) {
  const store::Location& location = store.location();
  const Stop& stop = store.session().stop();
  const bool writes = !store.session().options().dry_run;
  std::vector<Checkpoint> gone;
  std::list<store::Journal> journals = open_journals(store, writer);
  // Any run that would be left with no model is refused before another loses anything.
  for (store::Journal& journal : journals) {
    if (keep_last == 0) Pruner(journal, keep_last, nullptr).choose();
  }
  for (store::Journal& journal : journals) {
    Sweeper sweeper(journal);
    if (writes && journal.fault().empty()) sweeper.read_clock();
    std::set<std::string> paths;
    for (Checkpoint& checkpoint : prune_root(journal, sweeper, keep_last, paths)) {
      checkpoint.path = location.local_path(fs::join(journal.root().layout.prefix, checkpoint.path));
      gone.push_back(std::move(checkpoint));
    }
    if (!writes) continue;
    sweeper.drop({}, [&](const Known& claim) { return journal.age_of(claim) > kClaimLifetime && !store.lists_lag(); });
    if (!journal.is_old_format()) journal.keep_reserve(stop);
  }
  return gone;
}

}  // namespace ptx::sender
