#include "sender/store/plan.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/checkpoint/markers.hpp"
#include "common/fs/path.hpp"
#include "sender/store/copied_save.hpp"

namespace ptx::sender {
namespace {

using store::Known;
using store::Record;
using store::RecordedFile;
using store::RecordKind;
using store::StoredFile;

/// A new commit of other files takes in this sender's earlier ones that have no more entries than this.
constexpr std::size_t kMostTakenIn = 32;

const Outcome kDiffers{FileStatus::different,
                       {Reason::differs, "the store has another version of it; add --overwrite to replace that"}};
const Outcome kSaveDiffers{
    FileStatus::different,
    {Reason::differs,
     "the store has another version of its save; add --overwrite to replace that, or delete it with `ptx rm`"}};
const Outcome kObstructed{
    FileStatus::different,
    {Reason::obstructed, "the store has something else of this name; delete that, or send to a new prefix"}};
const Outcome kNotWhole{
    FileStatus::different,
    {Reason::cut_short, "it is cut short or unfinished, and the store's version is whole, so that one stays"}};

/// What becomes of a stored version that differs from the source's.
enum class Fate : std::uint8_t { replaced, kept, refuses };

/// How a stored save compares with the source's.
struct Overlap {
  std::size_t same = 0;   ///< Files and links.
  std::size_t other = 0;  ///< Those that the source has in another version.
  std::size_t extra = 0;  ///< Those that it lacks.
  bool is_ours = true;
};

/// What a new save means for the stored versions of its files.
struct Succession {
  std::vector<store::Tag> replaced;  ///< Saves.
  std::vector<RecordedFile> shed;    ///< Files that belong to no save.
  std::vector<std::string> kept;
  const Known* continued = nullptr;
  bool is_contested = false;
};

bool has_metadata_of(const Entry& a, const Entry& b) {
  return a.mode == b.mode && a.mtime_ns == b.mtime_ns && a.target() == b.target() && a.problem() == b.problem();
}

/// Whether a reader would learn nothing from `fresh`. Only some senders look for the best.
bool says_as_much(const Save& stored, const Save& fresh) {
  return (stored.fault == Save::Fault::none || stored.fault == fresh.fault) && stored.kind >= fresh.kind &&
         stored.is_deletable >= fresh.is_deletable && (fresh.best.empty() || stored.best == fresh.best) &&
         (!fresh.is_declared || (stored.is_declared && stored.step == fresh.step && stored.metrics == fresh.metrics));
}

/// A file of it that belongs to a save in the store from which it is being copied, if any.
const CopiedFile* original_of(const Parcel& parcel) {
  for (const Outgoing& member : parcel.members) {
    const CopiedFile* copied = CopiedFile::of(member.file);
    if (copied != nullptr && copied->commit() != nullptr && copied->commit()->row) return copied;
  }
  return nullptr;
}

class PlanMaker {
 public:
  PlanMaker(Batch& batch, store::Journal& journal, const Branches& branches, const OwnVersions& own)
      : batch_(batch),
        journal_(journal),
        view_(journal.view()),
        options_(journal.store().session().options()),
        own_(own),
        plan_{branches} {}

  Plan run() && {
    for (Parcel& parcel : batch_.parcels) {
      for (Outgoing& member : parcel.members) members_[member.index] = &member;
      for (Outgoing& member : parcel.members) member.outcome = first_outcome(member);
    }
    for (Parcel& parcel : batch_.parcels) {
      if (parcel.row) plan_save(parcel);
    }
    others_ = start_commit();
    for (Parcel& parcel : batch_.parcels) {
      for (Outgoing& member : parcel.row ? std::span<Outgoing>() : parcel.members) plan_other(member);
    }
    finish_others();
    return std::move(plan_);
  }

 private:
  [[nodiscard]] bool is_watch() const { return batch_.phase == store::Phase::watching; }
  [[nodiscard]] Outcome first_outcome(const Outgoing& member) const;
  [[nodiscard]] bool is_ours(const StoredFile& stored, const Outgoing* member) const;
  [[nodiscard]] bool is_blocked(const Outgoing& member) const;
  [[nodiscard]] bool is_free(const Outgoing& member) const;
  [[nodiscard]] Fate fate_of(const RecordedFile& old, const Outgoing& member) const;
  [[nodiscard]] Fate fate_of(const Known& old, const Overlap& overlap, bool is_whole) const;
  [[nodiscard]] Hash choose_id(const Outgoing& member) const;
  [[nodiscard]] Record start_commit();
  void hold_back_if_early(Outgoing& member) const;
  void add(Outgoing& member, Record& commit, bool is_contested);

  [[nodiscard]] std::map<const Known*, Overlap, store::ById> find_rivals(const Parcel& parcel) const;
  [[nodiscard]] bool succeeds_saves(const std::map<const Known*, Overlap, store::ById>& rivals, bool is_whole,
                                    Succession& succession) const;
  [[nodiscard]] bool succeeds_others(const Outgoing& member, Succession& succession) const;
  void plan_save(Parcel& parcel);
  void plan_part(Parcel& parcel, Record commit, bool is_whole);
  void confirm_save(Parcel& parcel, const Known& stored, const Overlap& overlap);
  void refuse_save(Parcel& parcel, const Outcome& outcome) const;
  [[nodiscard]] std::vector<const Record*> neighbours_of(const Record& commit) const;
  void commit_save(Parcel& parcel, Record commit, const Known* continued, bool is_contested);
  [[nodiscard]] bool needs_record(Outgoing& member, std::span<const RecordedFile> versions,
                                  const RecordedFile* current) const;
  void plan_other(Outgoing& member);
  [[nodiscard]] std::vector<const Known*> find_small_commits() const;
  void finish_others();

  Batch& batch_;
  store::Journal& journal_;
  const store::View& view_;
  const Options& options_;
  const OwnVersions& own_;
  std::map<EntryIndex, const Outgoing*> members_;
  Plan plan_;
  Record others_;
  std::map<const Known*, std::set<const StoredFile*>, store::ById>
      shed_;  ///< The other files' records that are being replaced.
};

/// Until it is planned, only what stands in its way whatever the records' contents.
Outcome PlanMaker::first_outcome(const Outgoing& member) const {
  const Entry& entry = member.entry();
  if (member.failure) return *member.failure;
  if (entry.kind == EntryKind::skipped) return {FileStatus::undelivered, entry.problem()};
  const std::vector<RecordedFile> beneath =
      entry.is_folder() ? std::vector<RecordedFile>() : view_.beneath(entry.path, kMostTakenIn);
  const bool holds_more =
      std::any_of(beneath.begin(), beneath.end(), [](const RecordedFile& use) { return use.record->is_visible(); });
  if (holds_more || (entry.kind != EntryKind::file && member.occupant != Occupant::none)) return kObstructed;
  return {options_.dry_run ? FileStatus::missing : FileStatus::delivered};
}

bool PlanMaker::is_ours(const StoredFile& stored, const Outgoing* member) const {
  return own_.has(stored) ||
         (member != nullptr && stored.content && member->first_version == stored.content->fingerprint);
}

/// Another tool's object is replaced only on request.
bool PlanMaker::is_blocked(const Outgoing& member) const {
  return member.entry().kind == EntryKind::file && member.occupant == Occupant::foreign && !options_.overwrite &&
         member.reusable.file == nullptr && !member.failure;
}

/// Whether its plain name can be its home: no request that may still land could put anything else there.
bool PlanMaker::is_free(const Outgoing& member) const {
  if (member.entry().kind != EntryKind::file || member.failure) return true;
  if (member.is_contested || member.occupant > Occupant::same || journal_.store().lists_lag()) return false;
  const std::vector<RecordedFile> uses = view_.at(member.entry().path);
  return std::none_of(uses.begin(), uses.end(), [&](const RecordedFile& use) {
    const bool is_rival = use.file->content && !use.file->content->is_hidden && !member.is_same_as(*use.file);
    return use.record->is(RecordKind::drop) ? member.reusable.file == nullptr : is_rival;
  });
}

/// A watch is never turned away by what ptx has recorded, since its source may not last.
Fate PlanMaker::fate_of(const RecordedFile& old, const Outgoing& member) const {
  const bool may_replace = !old.record->row && old.record->is_firm();
  if (member.stored.is_cut && !old.file->is_cut) return is_watch() ? Fate::kept : Fate::refuses;
  // A log that has only grown loses nothing by being replaced, and a link holds no data.
  const bool loses_nothing =
      old.file->content ? member.file && member.file->is_log() && member.starts_with(*old.file) : true;
  if (options_.overwrite || is_ours(*old.file, &member) || (is_watch() && loses_nothing))
    return may_replace ? Fate::replaced : Fate::kept;
  return is_watch() ? Fate::kept : Fate::refuses;
}

Fate PlanMaker::fate_of(const Known& old, const Overlap& overlap, bool is_whole) const {
  if (!is_whole && old.is_whole()) return is_watch() ? Fate::kept : Fate::refuses;
  const bool is_filtered = !options_.include.empty() || !options_.exclude.empty() || options_.weights_only;
  if (options_.overwrite) return is_filtered && overlap.extra > 0 ? Fate::kept : Fate::replaced;
  if (!is_watch()) return overlap.is_ours ? Fate::replaced : Fate::refuses;
  // What the source has deleted stays in the store, unless it was part of a folder that has been saved again.
  const bool is_again =
      overlap.is_ours && (old.row->is_folder || overlap.extra == 0) && plan_.branches.is_saved_again(old, view_);
  return is_again ? Fate::replaced : Fate::kept;
}

/// The same on every machine, so that an upload can be taken up. One that a deleter may be after is passed over.
Hash PlanMaker::choose_id(const Outgoing& member) const {
  for (unsigned attempt = 0;; ++attempt) {
    const std::string description =
        cat(text_of(member.coded), attempt, member.share.count > 1 ? cat(" of part ", member.share.index) : "", '/',
            member.entry().path);
    const std::optional<store::Seal>& seal = journal_.root().seal;
    Hash id = seal ? seal->disguise(bytes_of(description)) : hash_of(bytes_of(description));
    if (attempt == 0) id = member.old_id.value_or(id);
    const std::vector<RecordedFile> uses = view_.with_id(id);
    const auto is_live_claim = [](const RecordedFile& use) {
      return use.record->is(RecordKind::claim) && use.record->protects();
    };
    if (std::all_of(uses.begin(), uses.end(), is_live_claim)) return id;
  }
}

Record PlanMaker::start_commit() {
  Record commit = journal_.start(RecordKind::commit);
  commit.label.number += plan_.commits.size() + 1;
  commit.label.phase = batch_.phase;
  return commit;
}

/// Trainers read a store without its records, and take a marker for proof.
void PlanMaker::hold_back_if_early(Outgoing& member) const {
  for (const EntryIndex index : member.outcome.problem ? std::span<const EntryIndex>() : member.vouches_for) {
    const auto found = members_.find(index);
    const Outgoing* file = found == members_.end() ? nullptr : found->second;
    if (file == nullptr ? batch_.is_settled(index)
                        : !file->outcome.problem || file->entry().reason() == Reason::never_sent)
      continue;
    const Problem problem =
        file == nullptr ? Problem{Reason::held_back, "it is held back until the files that it names are in the store"}
                        : checkpoint::explain_held_back(file->entry().path);
    member.outcome = {FileStatus::undelivered, problem,
                      batch_.may_relist && (file == nullptr ? is_watch() : file->outcome.relist)};
    return;
  }
}

/// Adds it to what will be the next of the plan's commits.
void PlanMaker::add(Outgoing& member, Record& commit, bool is_contested) {
  StoredFile& file = commit.files.emplace_back(member.stored);
  file.age = commit.label.number;
  if (member.outcome.problem && member.entry().kind != EntryKind::skipped) {
    const Problem problem{Reason::not_uploaded, "it was not uploaded: " + member.outcome.problem.text};
    file = {skipped_entry(member.entry().path, problem), {}, file.age};
  }
  if (file.entry.kind != EntryKind::file) return;
  // The old marker must be free to go before any other plain name changes.
  const bool must_move = is_contested && commit.row && !member.vouches_for.empty();
  if (member.reusable.file != nullptr && (member.reusable.file->content->is_hidden || !must_move)) {
    file.content = member.reusable.file->content;
    file.content->version = member.proven.at(journal_.root().home_of(file)).version;
    plan_.builds_on.insert(member.reusable.record->shared_from_this());
  } else {
    member.is_contested = member.is_contested || is_contested;
    file.content->id = choose_id(member);
    file.content->is_hidden = journal_.root().seal || member.is_contested;
    plan_.uploads.push_back({&member, plan_.commits.size(), commit.files.size() - 1});
    if (file.content->is_hidden || member.occupant != Occupant::same) return;
  }
  if (!member.unsent && !is_contested) member.outcome.status = FileStatus::identical;
}

std::map<const Known*, Overlap, store::ById> PlanMaker::find_rivals(const Parcel& parcel) const {
  std::map<std::string_view, const Outgoing*> by_path;
  std::map<const Known*, Overlap, store::ById> rivals;
  for (const Outgoing& member : parcel.members) {
    if (!member.outcome.problem) by_path[member.entry().path] = &member;
    for (const RecordedFile& use : view_.versions_of(member.entry().path)) {
      if (use.record->row) rivals.try_emplace(use.record);
    }
  }
  for (auto& [rival, overlap] : rivals) {
    for (const StoredFile& file : rival->files) {
      if (!file.has_data()) continue;
      const auto found = by_path.find(file.entry.path);
      const Outgoing* member = found == by_path.end() ? nullptr : found->second;
      const bool is_same = member != nullptr && member->is_same_as(file);
      ++(is_same ? overlap.same : member != nullptr ? overlap.other : overlap.extra);
      overlap.is_ours = overlap.is_ours && (is_same || is_ours(file, member));
    }
  }
  return rivals;
}

/// Returns false if one of them refuses the new save, as does the next.
bool PlanMaker::succeeds_saves(const std::map<const Known*, Overlap, store::ById>& rivals, bool is_whole,
                               Succession& succession) const {
  for (const auto& [rival, overlap] : rivals) {
    const bool is_contained = overlap.other == 0 && overlap.extra == 0;
    const bool is_current = view_.naming_of(*rival) != store::Entitlement::displaced;
    if (!is_contained && !is_current && !overlap.is_ours) continue;
    const Fate fate =
        is_contained && (is_whole || !rival->is_whole()) ? Fate::replaced : fate_of(*rival, overlap, is_whole);
    if (fate == Fate::refuses) return false;
    if (fate == Fate::replaced) succession.replaced.push_back(rival->id());
    if (fate == Fate::kept && is_whole) succession.kept.push_back(rival->row->path());
    if (is_contained && rival->is_whole() && rival->is_firm()) succession.continued = rival;
    succession.is_contested = succession.is_contested || !is_contained;
  }
  return true;
}

/// For what was stored before it had a save to belong to.
bool PlanMaker::succeeds_others(const Outgoing& member, Succession& succession) const {
  for (const RecordedFile& use : view_.versions_of(member.entry().path)) {
    const bool differs = use.file->has_data() && !member.is_same_as(*use.file);
    if (use.record->row || (differs && view_.naming_of(use) != store::Entitlement::own)) continue;
    const Fate fate = differs ? fate_of(use, member) : Fate::replaced;
    if (fate == Fate::refuses) return false;
    if (fate == Fate::replaced && use.record->is_firm()) succession.shed.push_back(use);
    if (fate == Fate::kept) succession.kept.push_back(member.entry().path);
    succession.is_contested = succession.is_contested || differs;
  }
  return true;
}

void PlanMaker::plan_save(Parcel& parcel) {
  std::size_t files = 0;
  bool is_contested = false;
  Record commit = start_commit();
  commit.row = parcel.row;
  for (Outgoing& member : parcel.members) {
    if (member.outcome.relist) {
      return refuse_save(parcel, {FileStatus::undelivered, checkpoint::explain_held_back(member.entry().path), true});
    }
    if (member.outcome.status == FileStatus::different || is_blocked(member)) return refuse_save(parcel, kSaveDiffers);
    files += member.stored.has_data() && !member.outcome.problem ? 1 : 0;
    is_contested = is_contested || !is_free(member);
    commit.files.push_back(member.failure ? StoredFile{skipped_entry(member.entry().path, member.failure->problem)}
                                          : member.stored);
  }
  const bool is_whole = commit.is_whole();
  commit.files.clear();

  if (parcel.row->part.count > 1) return plan_part(parcel, std::move(commit), is_whole);
  std::map<const Known*, Overlap, store::ById> rivals = find_rivals(parcel);
  for (const auto& [rival, overlap] : rivals) {
    if (overlap.same == files && overlap.other == 0 && rival->is_firm() &&
        view_.naming_of(*rival) == store::Entitlement::own)
      return confirm_save(parcel, *rival, overlap);
  }
  // The source of a copy may be pruned or saved again, and then nothing would complete a fragment.
  const auto is_copied = [](const Outgoing& member) { return CopiedFile::of(member.file) != nullptr; };
  const auto lacking = std::ranges::find_if(
      parcel.members, [](const Outgoing& member) { return member.failure || member.entry().lacks_data(); });
  if (lacking != parcel.members.end() && std::ranges::any_of(parcel.members, is_copied))
    return refuse_save(parcel, {FileStatus::undelivered, checkpoint::explain_held_back(lacking->entry().path)});
  std::erase_if(rivals, [](const auto& named) { return !named.first->parts.empty(); });  // Those only lose the name.

  Succession succession;
  const auto succeeds = [&](const Outgoing& member) {
    return member.outcome.problem || succeeds_others(member, succession);
  };
  if (!succeeds_saves(rivals, is_whole, succession) || !std::ranges::all_of(parcel.members, succeeds))
    return refuse_save(parcel, options_.overwrite ? kNotWhole : kSaveDiffers);
  commit.targets = std::move(succession.replaced);
  for (const RecordedFile& use : succession.shed) shed_[use.record].insert(use.file);
  plan_.kept.insert(plan_.kept.end(), succession.kept.begin(), succession.kept.end());
  commit_save(parcel, std::move(commit), succession.continued, is_contested || succession.is_contested);
}

/// It takes no plain name, since others would take it for the whole, and it replaces only itself.
void PlanMaker::plan_part(Parcel& parcel, Record commit, bool is_whole) {
  store::Share& share = commit.label.share = store::Share::of(*parcel.row);
  share.is_short = !is_whole;
  for (const auto& [id, record] : view_.records()) {
    const store::Share& other = record->label.share;
    if (record->is_visible() && other.whole == share.whole && other.index == share.index &&
        (is_whole || other.is_short))
      commit.targets.push_back(id);
  }
  commit_save(parcel, std::move(commit), nullptr, true);
}

/// The store has all that the source has of it. It is committed again if an object is lost or there is more to say.
void PlanMaker::confirm_save(Parcel& parcel, const Known& stored, const Overlap& overlap) {
  std::map<std::string_view, const StoredFile*> rest;
  for (const StoredFile& file : stored.files) rest[file.entry.path] = &file;
  const bool lacks_a_copy = !stored.fault.empty() || (journal_.root().seal && stored.objects.size() == 1);
  bool is_as_stored = !lacks_a_copy && (overlap.extra > 0 || says_as_much(*stored.row, *parcel.row));
  bool is_contested = false;
  for (const Outgoing& member : parcel.members) {
    if (member.outcome.problem) continue;
    const auto file = rest.extract(member.entry().path);
    const bool is_lost = member.file && member.reusable.file == nullptr;
    is_as_stored = is_as_stored && file && !is_lost &&
                   (member.entry().is_folder() || has_metadata_of(file.mapped()->entry, member.entry()));
    is_contested = is_contested || (is_lost && !is_free(member));
  }
  if (is_as_stored || !stored.parts.empty()) {
    for (Outgoing& member : parcel.members) {
      if (!member.outcome.problem) member.outcome.status = FileStatus::identical;
    }
    return;
  }
  Record commit = start_commit();
  const bool knows_less =
      parcel.row->fault != Save::Fault::none || (stored.row->is_declared && !parcel.row->is_declared);
  commit.row = overlap.extra > 0 || knows_less ? stored.row : parcel.row;
  commit.targets = {stored.id()};
  for (const auto& [path, file] : rest) {
    if (overlap.extra > 0 || file->entry.is_folder()) commit.files.push_back(*file);
  }
  plan_.builds_on.insert(stored.shared_from_this());
  commit_save(parcel, std::move(commit), &stored, is_contested);
}

void PlanMaker::refuse_save(Parcel& parcel, const Outcome& outcome) const {
  for (Outgoing& member : parcel.members) {
    if (member.outcome.problem) continue;
    const bool is_there = member.entry().is_folder() || member.reusable.file != nullptr;
    member.outcome = is_there && !outcome.relist ? Outcome{FileStatus::identical} : outcome;
  }
}

/// The saves that its run has or is about to get, apart from those that it replaces.
std::vector<const Record*> PlanMaker::neighbours_of(const Record& commit) const {
  const std::vector<const Known*> stored = view_.runs()[commit.row->run];
  std::vector<const Record*> saves(stored.begin(), stored.end());
  std::erase_if(saves, [&](const Record* save) { return std::ranges::count(commit.targets, save->id()) != 0; });
  for (const Record& planned : plan_.commits) {
    if (planned.row->run == commit.row->run) saves.push_back(&planned);
  }
  return saves;
}

/// A commit that only mends or adds to `continued` takes its place in its branch.
void PlanMaker::commit_save(Parcel& parcel, Record commit, const Known* continued, bool is_contested) {
  std::set<std::string> carried;
  for (const StoredFile& file : commit.files) carried.insert(file.entry.path);
  for (Outgoing& member : parcel.members) {
    if (member.reusable.file == nullptr) hold_back_if_early(member);
    if (!carried.contains(member.entry().path)) add(member, commit, is_contested);
  }
  commit.label.name = store::tag_of(commit.row->path());
  if (continued == nullptr) {
    plan_.branches.place(commit, view_);
    if (const CopiedFile* original = original_of(parcel)) place_copy(*original, commit, neighbours_of(commit));
  } else {
    Save row = *commit.row;
    row.seen_at = continued->row->seen_at;
    if (row.best.empty()) row.best = continued->row->best;
    commit.row = SharedSave(std::move(row));
    std::tie(commit.branch, commit.ancestors, commit.started, commit.shift) =
        std::tie(continued->branch, continued->ancestors, continued->started, continued->shift);
    commit.label.sequence = continued->label.sequence;
    if (continued->label.series != store::Tag()) commit.label.series = store::series_of(commit);
  }
  plan_.commits.push_back(std::move(commit));
}

/// Gives the member its outcome, as far as that is known. `current` is the version that has its name, if any.
bool PlanMaker::needs_record(Outgoing& member, std::span<const RecordedFile> versions,
                             const RecordedFile* current) const {
  const Entry& entry = member.entry();
  const bool is_same = current != nullptr && member.is_same_as(*current->file) && current->record->is_firm();
  if (is_same && !member.outcome.problem && (!member.file || member.reusable.file != nullptr)) {
    member.outcome.status = FileStatus::identical;
    // A folder's time changes with every save, so a watch leaves that to its end.
    const bool may_wait = entry.is_folder() && batch_.may_relist && is_watch();
    const bool lacks_a_copy =
        !current->record->fault.empty() || (journal_.root().seal && current->record->objects.size() == 1);
    return !current->record->row && !may_wait && (!has_metadata_of(current->file->entry, entry) || lacks_a_copy);
  }
  hold_back_if_early(member);
  const bool is_named = !versions.empty() && (current != nullptr || entry.kind != EntryKind::skipped ||
                                              has_metadata_of(versions.front().file->entry, entry));
  return !member.outcome.problem || (!is_named && !member.outcome.relist);
}

void PlanMaker::plan_other(Outgoing& member) {
  if (member.outcome.relist || member.outcome.status == FileStatus::different) return;
  const Entry& entry = member.entry();
  const std::vector<RecordedFile> versions = view_.versions_of(entry.path);
  const RecordedFile* current =
      versions.empty() || versions.front().file->entry.kind == EntryKind::skipped ? nullptr : &versions.front();
  if (!needs_record(member, versions, current)) return;
  const bool differs = current != nullptr && !member.is_same_as(*current->file);
  const Fate fate = differs ? fate_of(*current, member) : Fate::replaced;
  if (fate == Fate::refuses || is_blocked(member)) {
    member.outcome = fate == Fate::refuses && options_.overwrite ? kNotWhole : kDiffers;
    return;
  }
  if (fate == Fate::kept && !member.stored.is_cut) plan_.kept.push_back(entry.path);
  for (const RecordedFile& use : versions) {
    // Many senders have a folder in common, and need not rewrite each other's commits for it.
    if (use.record->row || !use.record->is_firm() ||
        (entry.is_folder() && use.file->entry.is_folder() && use.record->fault.empty()))
      continue;
    const bool is_needless =
        !use.file->has_data() || member.is_same_as(*use.file) || (use.file->is_cut && own_.has(*use.file));
    if (is_needless || (&use == current && fate == Fate::replaced)) shed_[use.record].insert(use.file);
  }
  add(member, others_, differs || !is_free(member));
}

std::vector<const Known*> PlanMaker::find_small_commits() const {
  std::vector<const Known*> small;
  for (const auto& [id, record] : view_.records()) {
    if (record->row || !record->is_firm() || !record->is_read || record->files.size() > kMostTakenIn) continue;
    if (record->seat == journal_.writer().seat || std::ranges::none_of(record->files, &StoredFile::has_data))
      small.push_back(record.get());
  }
  return small;
}

/// A commit is replaced whole, so the new one carries on whatever else the old ones held.
void PlanMaker::finish_others() {
  for (const auto& [id, record] : view_.records()) {
    if (!batch_.is_obsolete || record->row || !record->is_firm() || !record->is_read) continue;
    for (const StoredFile& file : record->files) {
      if (batch_.is_obsolete(*record, file.entry)) shed_[record.get()].insert(&file);
    }
  }
  if (others_.files.empty() && shed_.empty() && !(batch_.must_commit && plan_.commits.empty())) return;
  for (const Known* commit : find_small_commits()) shed_.try_emplace(commit);
  std::set<std::string> folders;
  for (const StoredFile& file : others_.files) {
    if (file.entry.is_folder()) folders.insert(file.entry.path);
  }
  for (const auto& [commit, shed] : shed_) {
    others_.targets.push_back(commit->id());
    plan_.builds_on.insert(commit->shared_from_this());
    for (const StoredFile& file : commit->files) {
      const bool is_outdated = file.entry.is_folder() && (folders.contains(file.entry.path) ||
                                                          view_.naming_of({commit, &file}) != store::Entitlement::own);
      if (!shed.contains(&file) && !is_outdated) others_.files.push_back(file);
    }
  }
  if (!others_.files.empty()) others_.label.name = store::tag_of(others_.files.front().entry.path);
  plan_.commits.push_back(std::move(others_));
}

}  // namespace

Hash OwnVersions::mark_of(const StoredFile& file) {
  return hash_of(
      bytes_of(cat(file.entry.path, '\0', file.content ? text_of(file.content->fingerprint) : file.entry.target())));
}

Plan make_plan(Batch& batch, store::Journal& journal, const Branches& branches, const OwnVersions& own) {
  return PlanMaker(batch, journal, branches, own).run();
}

}  // namespace ptx::sender
