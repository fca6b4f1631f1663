#include "sender/store/root_sender.hpp"

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "common/checkpoint/find_saves.hpp"
#include "common/checkpoint/save_folders.hpp"
#include "common/fs/path.hpp"
#include "common/model/filter.hpp"
#include "common/store/parts.hpp"
#include "sender/store/prune.hpp"

namespace ptx::sender {
namespace {

using store::Known;
using store::Phase;
using store::RecordedFile;
using store::RecordKind;
using store::StoredFile;

// A batch is read twice, and none of it counts until all of it is up. One save may be larger.
constexpr std::size_t kMostBatchFiles = 1000;
constexpr std::uint64_t kMostBatchBytes = kGiB;

store::Journal& after_first_look(store::Journal& journal, std::string_view name, const Stop& stop) {
  journal.open_to_write(name, stop);
  return journal;
}

Outgoing make_member(const RootSender::Task& round, EntryIndex index) {
  const Entry& listed = round.snapshot.listing[index];
  Outgoing member{.index = index,
                  .stored = {listed},
                  .file = round.snapshot.files[index],
                  .first_version = listed.extras->first_version};
  Entry& entry = member.stored.entry;
  entry.save = {};
  entry.revision = 0;
  entry.extras = Extras{.target = listed.target(), .problem = listed.problem(), .holes = listed.extras->holes};
  if (const auto marker = round.vouched_by.find(index); marker != round.vouched_by.end())
    member.vouches_for = marker->second;
  return member;
}

void note_folder_modes(const Listing& listing, std::span<const EntryIndex> entries, std::span<Parcel> parcels) {
  std::map<std::string_view, std::uint16_t> modes;
  for (const EntryIndex index : entries) {
    if (listing[index].is_folder()) modes[listing[index].path] = listing[index].mode;
  }
  for (Parcel& parcel : parcels) {
    for (Outgoing& member : parcel.members) {
      for (auto above = fs::parent_of(member.entry().path); modes.contains(above); above = fs::parent_of(above))
        member.folder_modes.push_back(modes[above]);
    }
  }
}

/// In doubt it has, so that both versions are kept.
bool has_left(const std::string& disk_path) {
  try {
    return !fs::status_of(disk_path);
  } catch (const fs::SystemError&) {
    return true;
  }
}

/// Decides, at the end of a send, which of the files that never arrived are no longer waited for.
class Losses {
 public:
  Losses(const Snapshot& snapshot, const SendOptions& options, const UploadedFiles& uploaded,
         const store::Journal& journal)
      : snapshot_(snapshot),
        options_(options),
        uploaded_(uploaded),
        view_(journal.view()),
        seat_(journal.writer().seat),
        filter_(options.include, options.exclude) {
    for (const Entry& entry : snapshot.listing.entries()) listed_[entry.path] = &entry;
  }

  /// Whether nothing is lost with it, as with a temporary or a pipe that has gone, or else the user gives it up.
  bool writes_off(const store::Record& record, const Entry& entry) {
    // An earlier run of this copy was after something that has since been deleted from its source.
    if (record.seat == seat_ && snapshot_.source_lacks && snapshot_.source_lacks(entry.path)) return true;
    const bool is_excluded = filter_.excludes(entry.path);
    const bool has_gone = !listed_.contains(entry.path) &&
                          (is_excluded || (listed_.contains(fs::parent_of(entry.path)) && filter_.wants(entry.path)));
    if (has_gone && (checkpoint::is_temporary(fs::name_of(entry.path)) || entry.reason() == Reason::never_sent))
      return true;
    if (!options_.overwrite || !is_excluded) return false;
    given_up_.insert(entry.path);
    return true;
  }

  /// What is still to come, of a claim that this run did not make or did not fulfil.
  std::vector<std::string> find_open(const Known& claim) {
    std::vector<std::string> open;
    for (const StoredFile& file : claim.files) {
      const auto entry = listed_.find(file.entry.path);
      const bool is_dealt_with =
          entry != listed_.end() &&
          uploaded_.status_of(*entry->second).value_or(FileStatus::undelivered) != FileStatus::undelivered;
      const bool is_moot = claim.is_own && entry == listed_.end() && view_.versions_of(file.entry.path).empty();
      if (!is_dealt_with && !is_moot && !view_.is_overtaken({&claim, &file}) && !writes_off(claim, file.entry))
        open.push_back(file.entry.path);
    }
    return open;
  }

  [[nodiscard]] const std::set<std::string>& given_up() const { return given_up_; }

 private:
  const Snapshot& snapshot_;
  const SendOptions& options_;
  const UploadedFiles& uploaded_;
  const store::View& view_;
  store::Tag seat_;
  const Filter filter_;
  std::map<std::string_view, const Entry*> listed_;
  std::set<std::string> given_up_;
};

}  // namespace

RootSender::RootSender(store::ObjectStore& store, std::string_view prefix, std::string_view name,
                       const store::Writer& writer, const SendOptions& options, const UploadedFiles& uploaded,
                       const Stop& stop)
    : name_(name),
      options_(options),
      uploaded_(uploaded),
      session_(store.session()),
      journal_(store, store::RootNames::of_root(store.location().kind, prefix, name), writer),
      sweeper_(journal_),
      uploader_(after_first_look(journal_, name, stop), sweeper_, options) {
  journal_.require_usable_head();
  // A head that is lost must come back even if there is nothing to send.
  const bool lacks_head = journal_.root().id == RunId() && !journal_.is_old_format();
  if (lacks_head && journal_.exists() && !options_.dry_run) journal_.prepare_to_write(stop);
  if (const std::string fault = journal_.fault(); !fault.empty())
    session_.notice(Severity::warning, NoticeCode::object_changed, cat("ptx goes on without a record, since ", fault));
  for (const auto& [id, record] : journal_.view().records()) {
    if (record->is(RecordKind::claim)) earlier_claims_.insert(id);
  }
}

Phase RootSender::phase_of(const Listing& listing) const {
  if (listing.header().phase != WatchPhase::single) return Phase::watching;
  const Phase before = journal_.view().phase();
  return before == Phase::watching || before == Phase::interrupted ? Phase::interrupted : Phase::single;
}

/// In the listing's order, which has the useful bytes first.
std::vector<Parcel> RootSender::make_parcels(const Task& round, std::span<const EntryIndex> entries) const {
  const Listing& listing = round.snapshot.listing;
  const bool is_watching = listing.header().phase == WatchPhase::watching;
  std::map<EntryIndex, Parcel> parcels;  // By their last entry.
  std::set<EntryIndex> in_saves;
  for (const checkpoint::Run& run : round.table.runs) {
    for (const checkpoint::RankedSave& save : run.saves) {
      const auto count = [&](auto test) {
        return static_cast<std::size_t>(std::count_if(save.members.begin(), save.members.end(), test));
      };
      const bool lies_here = count([&](EntryIndex index) { return root_name(listing[index].path) != name_; }) == 0;
      if (!lies_here || save.row->kind == Save::Kind::unknown ||
          count([&](EntryIndex index) { return round.snapshot.files[index] != nullptr; }) == 0)
        continue;
      in_saves.insert(save.members.begin(), save.members.end());
      const bool is_done = count([&](EntryIndex index) { return !uploaded_.is_done(listing[index]); }) == 0;
      if (is_done ||
          (is_watching && count([&](EntryIndex index) { return !listing[index].is_folder(); }) < save.row->files))
        continue;
      Parcel& parcel = parcels[save.members.back()] = {save.row};
      for (const EntryIndex index : save.members) parcel.members.push_back(make_member(round, index));
      for (Outgoing& member : parcel.members) {
        member.is_in_save = true;
        member.share = store::Share::of(*save.row);
      }
    }
  }
  for (const EntryIndex index : entries) {
    const bool is_due = !uploaded_.is_done(listing[index]) || (listing[index].is_folder() && !is_watching);
    if (is_due && !in_saves.contains(index)) parcels[index].members.push_back(make_member(round, index));
  }
  std::vector<Parcel> ordered;
  ordered.reserve(parcels.size());
  for (auto& [last, parcel] : parcels) ordered.push_back(std::move(parcel));
  note_folder_modes(listing, entries, ordered);
  return ordered;
}

/// A listing also lacks a save while that is being written again, so the disk has to say whether it has gone.
void RootSender::note_departures(const Task& round) {
  std::map<std::string, std::pair<SharedSave, std::string>> listed;
  for (const checkpoint::Run& run : round.table.runs) {
    for (const checkpoint::RankedSave& save : run.saves) {
      for (const EntryIndex index :
           save.row->kind == Save::Kind::counted ? std::span(save.members) : std::span<EntryIndex>()) {
        if (round.snapshot.files[index])
          listed.try_emplace(save.row->path(), save.row, round.snapshot.files[index]->disk_path());
      }
    }
  }
  for (auto& [path, known] : counted_) {
    if (listed.contains(path)) continue;
    if (has_left(known.second)) {
      uploader_.branches().note_left(*known.first);
    } else {
      listed.emplace(path, std::move(known));
    }
  }
  counted_ = std::move(listed);
}

bool RootSender::is_in_commit(const Task& round, std::vector<EntryIndex> members, const Known& commit) const {
  const Listing& listing = round.snapshot.listing;
  // Another experiment usually gives itself away in a small file.
  std::sort(members.begin(), members.end(),
            [&](EntryIndex a, EntryIndex b) { return listing[a].size < listing[b].size; });
  return std::all_of(members.begin(), members.end(), [&](EntryIndex index) {
    const Entry& entry = listing[index];
    if (checkpoint::is_set_aside(entry.path)) return true;
    const std::vector<RecordedFile> uses = journal_.view().versions_of(entry.path);
    const auto stored = std::find_if(
        uses.begin(), uses.end(), [&](const RecordedFile& use) { return use.record == &commit && use.file->content; });
    if (!round.snapshot.files[index] || stored == uses.end()) return !round.snapshot.files[index];
    const store::Content& content = *stored->file->content;
    try {
      FileBody body(round.snapshot.files[index], listing.chunk_size(), session_.clock(), session_.stop(),
                    round.uploads.progress, false);
      return entry.extras->first_version == content.fingerprint ||
             (entry.size == stored->file->entry.size &&
              body.fingerprint(entry.size, content.chunk_size) == content.fingerprint);
    } catch (const Unreadable&) {
      return false;  // The file remembers its trouble, which its upload reports.
    }
  });
}

/// Of each run, the newest stored save that the source holds too.
void RootSender::find_parents(const Task& round) {
  const Listing& listing = round.snapshot.listing;
  Branches& branches = uploader_.branches();
  for (const checkpoint::Run& run : round.table.runs) {
    for (const checkpoint::RankedSave& save : run.saves) {
      if (branches.has_tip(run.folder) || !save.is_checkpoint()) continue;
      for (const RecordedFile& use : journal_.view().versions_of(listing[save.members.back()].path)) {
        if (!use.record->row || !is_in_commit(round, save.members, *use.record)) continue;
        branches.go_on_from(*use.record, *save.row);
        break;
      }
    }
  }
  find_declared_parents(round);
}

/// One that was declared may have a name by which the source does not know it for a save.
void RootSender::find_declared_parents(const Task& round) {
  const Listing& listing = round.snapshot.listing;
  std::map<std::string_view, EntryIndex> listed;
  for (auto& [folder, run] : journal_.view().runs()) {
    std::sort(run.begin(), run.end(), [](auto* a, auto* b) { return a->label.sequence > b->label.sequence; });
    for (const Known* save : run) {
      if (!save->row->is_declared || uploader_.branches().has_tip(save->row->run)) continue;
      for (auto index = static_cast<EntryIndex>(listed.size()); index < listing.size(); ++index)
        listed[listing[index].path] = index;
      std::vector<EntryIndex> members;
      for (const StoredFile& file : save->files) {
        if (listed.contains(file.entry.path)) members.push_back(listed.at(file.entry.path));
      }
      if (members.size() < save->files.size() || !is_in_commit(round, members, *save)) continue;
      Save row = *save->row;
      row.seen_at = 0;
      uploader_.branches().go_on_from(*save, row);
    }
  }
}

bool RootSender::awaits_other_parts(const Save& row) const {
  const store::Tag whole = store::Share::of(row).whole;
  if (row.part.count == 1 || journal_.view().has_all_parts(whole)) return false;
  const std::vector<const Known*> run = journal_.view().runs()[row.run];
  const auto save = std::find_if(run.begin(), run.end(), [&](const Known* one) { return one->id() == whole; });
  return save != run.end() && !store::is_passed(**save, run);
}

void RootSender::begin_round(const Task& round, std::span<const EntryIndex> entries) {
  const Listing& listing = round.snapshot.listing;
  batches_.assign(1, {});
  Tally tally;
  bool ends_batch = false;
  bool has_had_save = false;
  for (Parcel& parcel : make_parcels(round, entries)) {
    // The claim of a part names nothing else, since other machines leave it unread.
    ends_batch = ends_batch || (parcel.row && parcel.row->part.count > 1 && !batches_.back().parcels.empty());
    if (ends_batch) batches_.emplace_back();
    if (ends_batch) tally = {};
    for (const Outgoing& member : parcel.members) tally.add(member.entry());
    // Each of a watch's saves is recorded before the next begins, and so is the first of any other send.
    ends_batch = tally.files >= kMostBatchFiles || tally.bytes >= kMostBatchBytes ||
                 (parcel.row && (options_.watch || !has_had_save));
    has_had_save = has_had_save || (parcel.row && parcel.row->kind >= Save::Kind::rolling);
    batches_.back().parcels.push_back(std::move(parcel));
  }
  for (Batch& batch : batches_) {
    batch.phase = phase_of(listing);
    batch.may_relist = round.may_relist && !options_.dry_run;
    batch.is_settled = [this, &listing](EntryIndex index) {
      const std::optional<FileStatus> status = uploaded_.status_of(listing[index]);
      return listing[index].reason() == Reason::never_sent ||
             (status && (is_held(*status) || status == FileStatus::missing));
    };
  }
  batches_.front().must_commit =
      !std::exchange(has_begun_, true) && options_.watch && journal_.view().phase() != Phase::watching;
  const bool has_parts = listing.size() > 1 || round.snapshot.copy_folder;  // A lone file is there or is not.
  if (!options_.dry_run && !options_.watch && has_parts) announce();
}

/// Between two batches there is no claim for content, and a receiver must not take what is there for all of it.
void RootSender::announce() {
  store::Record claim = journal_.start(RecordKind::claim);
  for (const Batch& batch : batches_) {
    for (const Parcel& parcel : batch.parcels) {
      std::vector<StoredFile> due;
      bool clashes = false;
      for (const Outgoing& member : parcel.members) {
        const std::vector<RecordedFile> versions = journal_.view().versions_of(member.entry().path);
        const auto seems_stored = [&](const RecordedFile& use) {
          return use.file->entry.size == member.entry().size && use.file->entry.mtime_ns == member.entry().mtime_ns;
        };
        if (!member.file || std::any_of(versions.begin(), versions.end(), seems_stored)) continue;
        due.push_back({member.entry()});
        clashes = clashes || (!versions.empty() && versions.front().file->content);
      }
      // What clashes will turn out to be the same, or be refused.
      if (!clashes || options_.overwrite) claim.files.insert(claim.files.end(), due.begin(), due.end());
    }
  }
  if (!claim.files.empty()) journal_.write(std::move(claim), session_.stop());
}

bool RootSender::send_round(const Task& round) {
  uploader_.branches().begin_round(round.table);
  if (options_.watch) note_departures(round);
  find_parents(round);  // By the time of its next save, a trainer may have deleted the one that it restored.
  if (batches_.front().parcels.empty() && !batches_.front().must_commit) return false;
  for (Batch& batch : batches_) {
    send_batch(batch, round);
    batch = {};
  }
  return true;
}

bool RootSender::is_overtaken(const Known& claim) const {
  return std::all_of(claim.files.begin(), claim.files.end(),
                     [&](const StoredFile& file) { return journal_.view().is_overtaken({&claim, &file}); });
}

/// Only one run at a time has a seat, so the sender of such a claim is dead.
bool RootSender::is_predecessors(const Known& claim) const {
  return earlier_claims_.contains(claim.id()) && (claim.seat == journal_.writer().seat || claim.seat == store::Tag());
}

void RootSender::note_stored(Outgoing& member, const SharedSave& row) {
  member.outcome.bytes_reused = member.unsent.value_or(member.entry().size);
  pruned_.erase(member.entry().path);
  if (member.occupant == Occupant::damaged) sweeper_.note_damaged(member.entry().path);
  if (!is_sealed() && (member.occupant != Occupant::same || member.is_contested))
    copies_due_.insert(member.entry().path);
  // A mount shows a file that is still open before it has an object, so only a finished save's files prove this.
  is_separate_ = is_separate_ || is_sealed() || (row && row->kind >= Save::Kind::numbered && member.is_new);
}

void RootSender::send_batch(Batch& batch, const Task& round) {
  for (const Parcel& parcel : batch.parcels) {
    if (parcel.row && parcel.row->part.count > 1) journal_.keep_to(store::Share::of(*parcel.row));
  }
  uploader_.send(batch, round.uploads);
  bool may_free = false;
  for (Parcel& parcel : batch.parcels) {
    // One that was deleted while it went up may have a namesake by the next round.
    const auto counted = parcel.row ? counted_.find(parcel.row->path()) : counted_.end();
    if (counted != counted_.end() && has_left(counted->second.second)) uploader_.branches().note_left(*parcel.row);
    for (Outgoing& member : parcel.members) {
      if (!member.is_counted) round.uploads.progress.move(0, member.entry().size);
      // A link or a pointer that moves lets go of a save.
      may_free = may_free || parcel.row || !member.entry().target().empty();
      if (is_held(member.outcome.status) && member.file) note_stored(member, parcel.row);
    }
  }
  round.on_done(batch);
  if (options_.dry_run) return;
  sweeper_.tidy([this](const Known& claim) {
    const bool names_objects =
        std::any_of(claim.files.begin(), claim.files.end(), [](auto& file) { return file.content; });
    return (is_predecessors(claim) || (!names_objects && !claim.files.empty())) && is_overtaken(claim);
  });
  copier_.make_copies(copies_due_, false);
  if (may_free && options_.watch) prune();
}

void RootSender::prune() {
  if (options_.watch->prune == 0) {
    if (journal_.sends_parts()) sweeper_.tidy(nullptr, store::find_outdone_parts(journal_.view(), 0));
    return;
  }
  try {
    for (const Checkpoint& gone :
         prune_root(journal_, sweeper_, options_.watch->prune, pruned_, &uploader_.branches())) {
      session_.notice(Severity::note, NoticeCode::pruned,
                      cat("pruned ", quote(gone.path), " (", format_size(gone.bytes), ") from the store"));
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::remote) throw;
    session_.notice_once(Severity::warning, NoticeCode::not_pruned,
                         cat("--prune failed, and the watch goes on: ", error.what()));
  }
}

std::vector<EntryIndex> RootSender::find_lost(const Listing& listing, std::span<const EntryIndex> members) {
  std::vector<EntryIndex> files;
  std::vector<StoredFile> stored;
  store::KnownSet commits;
  for (const EntryIndex index : members) {
    // What this run has pruned is gone as the user asked.
    if (listing[index].kind != EntryKind::file || pruned_.contains(listing[index].path)) continue;
    files.push_back(index);
    const RecordedFile held = uploader_.find_held(listing[index].path);
    if (held.file == nullptr) continue;
    stored.push_back(*held.file);
    commits.insert(held.record->shared_from_this());
  }
  const auto is_there = [&](const store::KnownPtr& commit) { return journal_.recheck(*commit, session_.stop()); };
  if (stored.size() == files.size() && std::all_of(commits.begin(), commits.end(), is_there) &&
      journal_.has_objects_of(stored, session_.stop()))
    files.clear();
  return files;
}

std::vector<std::string> RootSender::finish(const Task& round) {
  const Listing& listing = round.snapshot.listing;
  Losses losses(round.snapshot, options_, uploaded_, journal_);
  const std::set<std::string>& given_up = losses.given_up();
  const bool takes_all = options_.include.empty() && options_.exclude.empty() && !options_.latest && !options_.best &&
                         !options_.weights_only;

  Batch last{.phase = options_.watch ? Phase::finished : phase_of(listing)};
  last.must_commit = options_.watch || journal_.view().phase() == Phase::watching;
  last.is_obsolete = [&](const store::Record& commit, const Entry& entry) {
    return entry.kind == EntryKind::skipped && losses.writes_off(commit, entry);
  };
  uploader_.send(last, round.uploads);
  if (journal_.sends_parts()) prune();  // The other machines may have finished a save meanwhile.

  std::set<std::string> unfinished;
  std::set<store::Tag> ended;
  for (const auto& [id, claim] : journal_.view().records()) {
    if (!claim->is(RecordKind::claim) || !(claim->is_own || earlier_claims_.contains(id))) continue;
    const std::size_t given_up_before = given_up.size();
    const std::vector<std::string> open = losses.find_open(*claim);
    if (!claim->is_own) unfinished.insert(open.begin(), open.end());
    const bool names_objects =
        std::any_of(claim->files.begin(), claim->files.end(), [](auto& file) { return file.content; });
    const bool is_dead = claim->is_own || (is_predecessors(*claim) && (takes_all || open.empty()));
    if (names_objects ? is_dead || (open.empty() && given_up.size() > given_up_before) : open.empty()) ended.insert(id);
  }
  for (const std::string& path : given_up) {
    session_.notice(Severity::warning, NoticeCode::upload_given_up,
                    cat(options_.dry_run ? "would give" : "giving", " up on ", quote(path),
                        ", which an earlier upload did not finish"));
  }
  if (!options_.dry_run) {
    sweeper_.tidy([&](const Known& claim) { return ended.contains(claim.id()); });
    copier_.make_copies(copies_due_, true);
  }
  return {unfinished.begin(), unfinished.end()};
}

}  // namespace ptx::sender
