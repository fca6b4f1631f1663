#include "sender/source/change_tracker.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/checkpoint/wholeness.hpp"
#include "common/fs/path.hpp"

namespace ptx::sender {
namespace {

using State = Unit::State;

/// A deleted file that is left open still takes its space, so few are.
constexpr std::size_t kMostUnitsOpen = 2;
constexpr std::size_t kMostFilesOpen = 512;
constexpr std::uint64_t kSmallestFileOpen = kMiB;
constexpr unsigned kMostChangesAfterArrival = 3;
/// A writer may set the length first, so a whole format counts only in a file that has rested this long.
constexpr Duration kShortestRest = 500ms;
/// A longer log goes again only after so long, or after so many times its size in other files.
constexpr std::uint64_t kLongestShortLog = 64 * kKiB;
constexpr Duration kBetweenLongLogs = 10min;
constexpr std::uint64_t kBytesForALogByte = 19;
constexpr std::string_view kReadyFileAdvice = ". If your trainer writes no such file, use --ready-file NAME or none";

/// A folder's time moves with every temporary in it, and says nothing that its contents do not.
bool is_same_version(const Member& known, const Member& found) {
  const Entry& entry = known.entry;
  if (entry.path != found.entry.path || entry.kind != found.entry.kind) return false;
  if (!known.file && !entry.is_folder() && entry.extras != found.entry.extras) return false;
  if (!known.file || !found.file) return !known.file && !found.file;
  if (found.file != known.file && found.file->is_kept()) return false;  // It has just been declared.
  const std::optional<Trouble> trouble = known.file->trouble();
  return found.file->listed().unchanged_since(known.file->listed()) && !(trouble && trouble->relist);
}

/// A member that is the same may still have another place in its save.
void take_place(Member& known, const Member& found) {
  known.entry.save = found.entry.save;
  known.entry.role = found.entry.role;
}

bool was_rewritten_while_read(const std::shared_ptr<SourceFile>& file) {
  const std::optional<Trouble> trouble = file ? file->trouble() : std::nullopt;
  return trouble && trouble->problem.code == Reason::changing && !file->is_log();
}

/// Pinning goes on for as long as the pinned versions are wanted.
bool next_version_needs_pin(const Unit& unit) {
  return (unit.needs_pin && (!unit.is_offered() || !unit.is_owed())) ||
         std::any_of(unit.members.begin(), unit.members.end(),
                     [](const Member& member) { return member.is_owed() && was_rewritten_while_read(member.file); });
}

bool has_files(const Unit& unit) {
  return std::any_of(unit.members.begin(), unit.members.end(), [](const Member& m) { return !m.entry.is_folder(); });
}

/// Names a file that the disk failed to read, and the error. Empty if there is none.
Problem find_read_error(const Unit& unit) {
  for (const Member& member : unit.members) {
    const std::optional<Trouble> trouble = member.trouble();
    if (!trouble || !trouble->disk_may_recover) continue;
    return unit.is_checkpoint() ? cannot_go_without(member.entry.path, trouble->problem) : trouble->problem;
  }
  return {};
}

/// A snapshot, as the destination has it.
class Delivery {
 public:
  Delivery(const Snapshot& snapshot, const Receipt& receipt)
      : snapshot_(snapshot), receipt_(receipt), listed_(snapshot.by_path()) {}

  [[nodiscard]] bool lists(std::string_view path) const { return listed_.contains(path); }

  /// Whether the destination has been told that it lacks this, which then needs no other round.
  [[nodiscard]] bool is_named(const Member& member) const {
    if (!lists(member.entry.path)) return false;
    const EntryIndex index = listed_.at(member.entry.path);
    const std::shared_ptr<SourceFile>& file = snapshot_.files[index];
    return snapshot_.listing[index].lacks_data() || (file && file->trouble() && !contains(receipt_.held, index));
  }

  [[nodiscard]] bool is_older_than(const Member& member) const {
    const Entry& entry = member.entry;
    if (entry.is_folder() || (member.file && member.file->is_log()) || is_named(member)) return false;
    return !lists(entry.path) || snapshot_.listing[listed_.at(entry.path)].revision != entry.revision;
  }

 private:
  const Snapshot& snapshot_;
  const Receipt& receipt_;
  const std::unordered_map<std::string_view, EntryIndex> listed_;
};

}  // namespace

void ChangeTracker::adopt(Scan scan, const Moment& moment) {
  scans_ = 1;
  offer_changed_ = false;
  for (Unit& unit : split_into_units(std::move(scan), is_watch())) {
    std::int64_t written_ns = 0;
    for (const Member& member : unit.members) written_ns = std::max(written_ns, member.entry.mtime_ns);
    unit.changed_at = moment.before(written_ns, kRestOfUnfinishedSave);
    unit.state = State::ready;
    std::string path = unit.top().path;
    units_.emplace(std::move(path), std::move(unit));
  }
}

void ChangeTracker::doubt(std::string_view path) {
  Unit* unit = unit_to_change(path);
  if (unit != nullptr && unit->state == State::ready) unit->state = State::unfinished;
}

void ChangeTracker::observe(Scan scan, const Moment& moment) {
  ++scans_;
  // A checkpoint that is being deleted may lose its signs before the files that it still owes.
  const auto known_row = [this](std::string_view path) {
    const auto known = units_.find(path);
    return known != units_.end() && known->second.is_owed() ? known->second.save : SharedSave();
  };
  for (Unit& found : split_into_units(std::move(scan), is_watch(), known_row)) take(std::move(found), moment);
  for (auto place = units_.begin(); place != units_.end();) {
    const bool stays = place->second.seen_in_scan == scans_ || note_absence(place->second);
    offer_changed_ = offer_changed_ || !stays;
    place = stays ? std::next(place) : units_.erase(place);
  }
  keep_saves_together();
  last_scan_began_ = moment.began;
}

/// The units of one save, such as `model_9.pt` and `optim_9.pt`, come to rest together.
void ChangeTracker::keep_saves_together() {
  std::map<const Save*, std::vector<Unit*>> saves;
  for (auto& [path, unit] : units_) {
    if (unit.is_waiting() && unit.save && unit.save->kind != Save::Kind::unknown)
      saves[unit.save.get()].push_back(&unit);
  }
  for (const auto& [save, units] : saves) {
    Instant last;
    for (const Unit* unit : units) last = std::max(last, unit->changed_at);
    for (Unit* unit : units) unit->changed_at = last;
  }
}

void ChangeTracker::take_row(Unit& unit, const Unit& found) {
  if (found.save && (!unit.save || unit.save->time_ns != found.save->time_ns)) {
    // What a mount has only now begun to list was not written just now.
    const bool is_new =
        last_scan_began_ && is_fresh({.mtime_ns = found.last_write_ns()},
                                     std::chrono::nanoseconds(last_scan_began_->time_since_epoch()).count());
    unit.seen_at = is_new ? scans_ : 0;
  }
  offer_changed_ = offer_changed_ || (unit.is_offered() && unit.save != found.save);
  unit.save = found.save;
}

/// A store takes all of a log again for each new line. So one that has only grown stays listed as it was delivered.
bool ChangeTracker::defers_growth(const Unit& unit, const Unit& found, Instant now) {
  if (finishing_ || !unit.is_offered() || unit.is_owed() || unit.save) return false;
  const std::shared_ptr<SourceFile>& known = unit.members.front().file;
  const std::shared_ptr<SourceFile>& scanned = found.members.front().file;
  if (!known || !scanned || !known->is_log() || known->trouble()) return false;
  const std::uint64_t size = scanned->listed().size;
  const bool has_grown = size > known->listed().size && scanned->listed().inode == known->listed().inode;
  if (!has_grown || size <= kLongestShortLog || now >= unit.log_changed_at + kBetweenLongLogs) return false;
  if (bytes_beside_logs_ < kBytesForALogByte * size) return true;
  bytes_beside_logs_ -= kBytesForALogByte * size;
  return false;
}

void ChangeTracker::take(Unit found, const Moment& moment) {
  Unit& unit = units_[found.top().path];
  if (found.is_checkpoint() && unit.is_owed() && !has_files(found)) return;  // Its empty folder is about to go too.
  unit.seen_in_scan = scans_;
  if (std::exchange(unit.hidden, false)) offer_changed_ = true;
  const bool still_writing = std::exchange(unit.temporaries, found.temporaries) != found.temporaries;
  const bool same =
      unit.state != State::lost &&
      std::equal(unit.members.begin(), unit.members.end(), found.members.begin(), found.members.end(), is_same_version);
  if (same && (!still_writing || unit.is_offered())) {
    unit.members.front().entry.mtime_ns = found.top().mtime_ns;
    for (std::size_t i = 0; i < unit.members.size(); ++i) take_place(unit.members[i], found.members[i]);
    take_row(unit, found);
    if (unit.state == State::outdated) unit.state = unit.is_owed() ? State::sending : State::ready;
    return;
  }
  if (unit.is_in_flight()) {
    unit.state = State::outdated;
    return;
  }
  unit.is_behind = defers_growth(unit, found, moment.now);
  if (unit.is_behind) {
    unit.state = State::ready;
    return;
  }

  const Problem read_error = find_read_error(unit);
  if (read_error)
    warn(NoticeCode::source_failing, cat(quote(unit.top().path), " will be tried again: ", read_error.text));
  unit.hindrance = Hindrance::of(read_error, Hindrance::Kind::failing_disk);
  unit.needs_pin = next_version_needs_pin(unit);
  if (unit.state != State::outdated) unit.unfinished_at = last_scan_began_;
  if (!unit.is_waiting() || unit.members.empty()) unit.waiting_since = moment.now;
  take_row(unit, found);
  // A delivered file that changes need not leave the listing before its next version enters it.
  if (unit.is_offered() && !unit.is_checkpoint() && !unit.is_owed()) unit.state = State::changing;
  if (still_writing || found.members.size() < unit.members.size()) unit.changed_at = moment.now;
  take_members(unit, std::move(found.members), moment.now);
  set_state(unit, State::changing);
  if (unit.is_checkpoint() && !lacks_marker(unit) && !unit.save->marker.empty()) {
    marker_seen_ = true;
    note_saved_times(unit, unit.save->time_ns);
  }
  if (scans_ != 1) return;
  // What was there at the start has been quiet for as long as its times say.
  unit.changed_at = unit.log_changed_at = moment.before(unit.last_write_ns(), rules_.settle);
}

/// The members that have not changed keep their revisions, hashes and answers.
void ChangeTracker::take_members(Unit& unit, std::vector<Member> found, Instant now) {
  std::map<std::string_view, const Member*> known;
  for (const Member& member : unit.members) known.emplace(member.entry.path, &member);
  for (Member& member : found) {
    const auto earlier = known.find(member.entry.path);
    if (unit.state != State::lost && earlier != known.end() && is_same_version(*earlier->second, member)) {
      const Member scanned = std::exchange(member, *earlier->second);
      take_place(member, scanned);
      if (member.file) member.file->release();
    } else {
      member.entry.revision = ++revisions_;
      (member.file && member.file->is_log() ? unit.log_changed_at : unit.changed_at) = now;
    }
  }
  unit.members = std::move(found);
}

void ChangeTracker::note_saved_times(Unit& unit, std::int64_t until_ns) {
  if (!unit.is_checkpoint() || unit.save->marker.empty()) return;
  for (const Member& member : unit.members) {
    if (member.file && member.entry.mtime_ns <= until_ns) unit.saved_times[member.entry.path] = member.entry.mtime_ns;
  }
}

bool ChangeTracker::note_absence(Unit& unit) {
  const Unit* above = unit_with(fs::parent_of(unit.top().path));
  const bool covered = above != nullptr && (above->is_checkpoint() || !above->top().is_folder());
  if (std::exchange(unit.hidden, covered) != covered) offer_changed_ = true;
  if (covered) return above->top().kind == EntryKind::skipped;
  const bool is_a_save = unit.is_checkpoint() || checkpoint::may_have_known_format(fs::name_of(unit.top().path));
  if (is_a_save && unit.state == State::changing && unit.is_owed() && !std::exchange(advised_settle_, true)) {
    warn(NoticeCode::save_missed,
         cat(quote(unit.top().path), " was gone before the settle time had passed, and so was not ",
             "sent. If saves replace each other that fast, lower --settle"));
  }
  if (std::exchange(unit.is_behind, false))
    warn(NoticeCode::save_missed, cat(quote(unit.top().path), " was gone before its last lines had been sent"));
  // A file that goes before it is finished may be a temporary of some kind.
  const bool mattered = unit.is_checkpoint() || !unit.is_waiting() || (finishing_ && unit.promised);
  if (!unit.is_owed() || !mattered) return false;
  if (unit.is_in_flight()) {
    unit.state = State::outdated;
  } else {
    release(unit);
    fail(unit, State::lost,
         Hindrance::of({Reason::deleted_unsent, "it was deleted at the source before it could be sent"}));
  }
  return true;
}

Instant ChangeTracker::quiet_at(const Unit& unit) const {
  if ((unit.top().is_folder() && !unit.is_checkpoint()) || unit.is_as_declared()) return {};
  return std::max(unit.changed_at, finishing_ ? Instant() : unit.log_changed_at) + rules_.settle;
}

void ChangeTracker::settle_the_untouched(Instant now) {
  for (auto& [path, unit] : units_) {
    if (unit.state == State::changing && !unit.unfinished_at)
      unit.changed_at = unit.log_changed_at = now - rules_.settle;
  }
}

std::vector<Unit*> ChangeTracker::due(Instant now) {
  std::vector<Unit*> quiet;
  for (auto& [path, unit] : units_) {
    const bool may_recover = unit.state == State::withheld && unit.hindrance.kind == Hindrance::Kind::failing_disk;
    if ((unit.is_waiting() || may_recover) && !unit.hidden && now >= quiet_at(unit)) quiet.push_back(&unit);
  }
  return quiet;
}

std::vector<Unit*> ChangeTracker::overdue(Instant now) {
  std::vector<Unit*> resting;
  for (auto& [path, unit] : units_) {
    const bool is_model_file = unit.save && unit.members.front().file && !unit.hidden;
    if (is_model_file && unit.state == State::changing && unit.changed_at >= unit.waiting_since + rules_.settle &&
        now >= unit.changed_at + kShortestRest)
      resting.push_back(&unit);
  }
  return resting;
}

std::optional<Instant> ChangeTracker::next_due(Instant now) const {
  std::optional<Instant> next;
  for (const auto& [path, unit] : units_) {
    const bool behind = unit.state == State::outdated && !unit.is_in_flight();
    const bool will_go = unit.state == State::changing || (!is_watch() && unit.is_waiting());
    if (unit.hidden || (!will_go && !behind)) continue;
    next = std::min(next.value_or(Instant::max()), behind ? now : quiet_at(unit));
  }
  return next;
}

void ChangeTracker::judge(Unit& unit, const std::optional<Hindrance>& hindrance, Instant now) {
  const bool no_marker = hindrance && hindrance->kind == Hindrance::Kind::no_marker;
  marker_seen_ = marker_seen_ || (unit.is_checkpoint() && !no_marker);
  const bool is_cut = is_watch() && hindrance && hindrance->kind == Hindrance::Kind::cut;
  const bool goes_cut = is_cut && !unit.was_whole && (finishing_ || now >= quiet_at(unit) + kRestOfUnfinishedSave);
  if (goes_cut) warn(NoticeCode::cut_short, cat(quote(unit.top().path), " is sent as it is, but it ", hindrance->text));
  // A send that takes files one by one leaves it to their reader to name those that cannot be read.
  const bool goes_anyway = !is_watch() && hindrance &&
                           (hindrance->kind > Hindrance::Kind::cut || now >= unit.changed_at + kRestOfUnfinishedSave);
  if (!hindrance || goes_cut || goes_anyway) {
    unit.hindrance = hindrance.value_or(Hindrance());
    unit.was_whole = !goes_cut;
    set_state(unit, State::ready);
    note_saved_times(unit, INT64_MAX);
    for (const Member& member : unit.members) {
      if (member.entry.kind != EntryKind::skipped) continue;
      news_.failures.push_back(make_report(member.entry.path, 0, FileStatus::undelivered, member.entry.problem()));
    }
  } else if (hindrance->kind <= Hindrance::Kind::cut) {
    set_state(unit, State::unfinished);
    if (std::exchange(unit.hindrance, *hindrance) == *hindrance || !unit.is_owed()) return;
    warn(NoticeCode::checkpoint_unfinished,
         cat(quote(unit.top().path), " is waiting: it ", hindrance->text,
             marker_seen_ || !no_marker ? "" : ". No checkpoint has had one so far, so none is being sent",
             no_marker ? kReadyFileAdvice : ". A send without --watch takes it as it is"));
  } else {
    fail(unit, State::withheld, *hindrance);
  }
}

void ChangeTracker::fail(Unit& unit, State state, const Hindrance& hindrance) {
  if (unit.state == state && unit.hindrance == hindrance) return;
  set_state(unit, state);
  unit.hindrance = hindrance;
  news_.failures.push_back({unit.top().path, 0, FileStatus::undelivered, hindrance.text, hindrance.code});
}

void ChangeTracker::set_state(Unit& unit, State state) {
  offer_changed_ = offer_changed_ || !unit.is_waiting() || (finishing_ && unit.promised && unit.state != state);
  unit.state = state;
  if (!unit.is_waiting()) offer_changed_ = unit.promised = true;
}

bool ChangeTracker::lacks_marker(const Unit& unit) {
  if (unit.state == State::unfinished) return unit.hindrance.kind == Hindrance::Kind::no_marker;
  return unit.is_checkpoint() && unit.save->fault == Save::Fault::no_marker;
}

void ChangeTracker::begin_last_round() {
  offer_changed_ = true;
  for (auto& [path, unit] : units_) {
    if (!unit.is_waiting() || !unit.is_owed() || unit.hidden) continue;
    if (!marker_seen_ && unit.state == State::unfinished && lacks_marker(unit)) {
      fail(unit, State::withheld,
           {.text = cat("it ", unit.hindrance.text, ", and no checkpoint had one", kReadyFileAdvice)});
    } else if (unit.promised || !lacks_marker(unit)) {
      unit.promised = true;
    } else {
      // A trainer that is stopped may well leave a new checkpoint half written, and that is no failure.
      warn(NoticeCode::checkpoint_unfinished,
           cat("not sent: ", printable(path), ' ',
               unit.state == State::unfinished ? unit.hindrance.text : "is still changing"));
    }
  }
}

Scan ChangeTracker::offer(WatchPhase phase) {
  std::vector<const Unit*> listed;
  for (const auto& [path, unit] : units_) {
    const bool is_named = phase == WatchPhase::last_round && unit.promised && (unit.is_owed() || !unit.is_checkpoint());
    if (!unit.hidden && (!unit.is_waiting() || is_named)) listed.push_back(&unit);
  }
  // What is in no checkpoint goes from the newest.
  const auto age = [](const Unit* unit) { return unit->top().is_folder() ? INT64_MAX : unit->top().mtime_ns; };
  std::stable_sort(listed.begin(), listed.end(), [&](const Unit* a, const Unit* b) { return age(a) > age(b); });

  Scan scan;
  for (const Unit* unit : listed) {
    const std::size_t top = scan.entries.size();
    if (!unit->is_offered()) {
      scan.add(unit->stand_in());
      scan.entries[top].revision = ++revisions_;  // Another than any that the receiver may have settled.
      continue;
    }
    for (const Member& member : unit->members) scan.add(member.entry, member.file);
    if (unit->is_checkpoint()) scan.entries[top].kind = EntryKind::checkpoint;
    for (std::size_t i = top; i < scan.entries.size(); ++i) scan.entries[i].save = unit->save;
  }
  complete_rows(scan.entries);
  return in_arrival_order(std::move(scan));
}

std::vector<Entry> ChangeTracker::saves_at_source() const {
  std::vector<Entry> entries;
  for (const auto& [path, unit] : units_) {
    const bool at_rest = (unit.state == State::ready || unit.state == State::sending) && !unit.hidden;
    for (const Member& member : unit.state == State::lost ? std::span<const Member>() : std::span(unit.members)) {
      if (!unit.save && member.entry.target().empty()) continue;
      entries.push_back(at_rest || !unit.save ? member.entry : skipped_entry(member.entry, kChanged.problem));
      entries.back().save = unit.save;
    }
  }
  complete_rows(entries);
  return entries;
}

/// Adds what was witnessed, and what the verdicts have found.
void ChangeTracker::complete_rows(std::span<Entry> entries) const {
  checkpoint::revise_rows(entries, [&](Save& row, std::span<const EntryIndex> members) {
    row.witness = rules_.witness;
    for (const EntryIndex index : members) {
      const Unit& unit = *unit_with(entries[index].path);
      if (!row.is_declared) row.seen_at = std::max(row.seen_at, unit.seen_at);
      unit.recorded.add_to(row);
      if (unit.hindrance.kind == Hindrance::Kind::cut)
        std::tie(row.fault, row.culprit) = std::tie(unit.hindrance.fault, unit.hindrance.culprit);
    }
  });
}

Unit* ChangeTracker::unit_to_change(std::string_view path) {
  const Unit* unit = unit_with(path);
  return unit == nullptr ? nullptr : &units_.find(unit->top().path)->second;
}

const Unit* ChangeTracker::unit_with(std::string_view path) const {
  for (; !path.empty(); path = fs::parent_of(path)) {
    if (const auto found = units_.find(path); found != units_.end()) return &found->second;
  }
  return nullptr;
}

Unit* ChangeTracker::begin_sending(const Entry& entry) {
  Unit* unit = unit_to_change(entry.path);
  if (unit == nullptr || unit->state != State::ready) return nullptr;
  const auto is_entry = [&](const Member& member) { return member.entry.revision == entry.revision; };
  if (std::none_of(unit->members.begin(), unit->members.end(), is_entry)) return nullptr;
  if (!unit->needs_pin) {
    if (unit->members.size() > kMostFilesOpen || (!unit->is_checkpoint() && entry.size < kSmallestFileOpen))
      return nullptr;
    std::deque<std::string>& open = unit->is_checkpoint() ? open_checkpoints_ : open_files_;
    std::erase(open, unit->top().path);
    open.push_back(unit->top().path);
    if (open.size() > kMostUnitsOpen) {
      const auto oldest = units_.find(open.front());
      if (oldest != units_.end() && !oldest->second.needs_pin) release(oldest->second);
      open.pop_front();
    }
  }
  unit->state = State::sending;
  return unit;
}

void ChangeTracker::release(Unit& unit) {
  for (const Member& member : unit.members) {
    if (member.file) member.file->release();
  }
  if (unit.state == State::sending) unit.state = State::ready;
}

void ChangeTracker::acknowledge(const Snapshot& snapshot, const Receipt& receipt) {
  const Listing& listing = snapshot.listing;
  const auto by_path = snapshot.by_path();
  for (auto& [path, unit] : units_) {
    for (Member& member : unit.members) {
      const auto listed = by_path.find(member.entry.path);
      if (listed == by_path.end()) continue;
      // The scan may have seen the rewrite before the reader ran into it.
      if (member.file != snapshot.files[listed->second] && was_rewritten_while_read(snapshot.files[listed->second]))
        unit.needs_pin = true;
      // An ordinary send has waited for such a file in vain.
      if (listing.header().phase == WatchPhase::single && listing[listed->second].reason() == Reason::changing &&
          member.file && !member.file->is_log())
        unit.needs_pin = true;
      if (listing[listed->second].revision != member.entry.revision) continue;
      // What was there at the start may have been at the destination too.
      const bool is_traffic = unit.unfinished_at && member.is_owed() && member.file && !member.file->is_log();
      take_answer(member, listed->second, receipt);
      if (is_traffic && member.answer == Answer::confirmed) bytes_beside_logs_ += member.entry.size;
    }
    if (unit.is_offered() && !unit.is_owed()) release(unit);
  }
}

void ChangeTracker::take_answer(Member& member, EntryIndex index, const Receipt& receipt) {
  const Entry& entry = member.entry;
  const bool declined = contains(receipt.declined, index);
  const bool held = entry.kind != EntryKind::skipped && contains(receipt.held, index);
  const std::optional<Trouble> trouble = member.file && !held ? member.file->trouble() : std::nullopt;
  // A receipt's ranges may be cut short, but `complete` covers whatever the source could supply.
  const bool answered = held || declined || (trouble ? !trouble->relist : receipt.verdict == Verdict::complete);
  if (answered && member.is_owed()) {
    if (held) {
      news_.answers.push_back({entry.path, entry.size});
    } else if (trouble || (declined && !receipt.message.empty())) {
      const Problem why = trouble ? trouble->problem : Problem{Reason::declined, "the receiver did not take it"};
      news_.answers.push_back(make_report(entry.path, entry.size, FileStatus::undelivered, why));
    }
  }
  member.answer = answered ? Answer::declined : Answer::none;
  if (held) member.answer = Answer::confirmed;
}

bool ChangeTracker::is_restless(std::string_view path) const {
  const auto changes = changes_after_arrival_.find(path);
  return changes != changes_after_arrival_.end() && changes->second >= kMostChangesAfterArrival;
}

bool ChangeTracker::has_moved_past(const Snapshot& snapshot, const Receipt& receipt) {
  const Delivery delivery(snapshot, receipt);
  const auto is_named = [&](const Member& member) { return delivery.is_named(member); };
  const auto is_newer = [&](const Member& member) { return delivery.is_older_than(member); };
  bool moved = false;
  for (auto& [path, unit] : units_) {
    if (unit.hidden || unit.state == State::lost) continue;
    if (!is_watch()) {
      moved = moved || unit.state == State::unfinished;
      for (const Member& member : unit.members) {
        if (!is_newer(member)) continue;
        if (delivery.lists(member.entry.path)) ++changes_after_arrival_[member.entry.path];
        moved = true;
      }
      continue;
    }
    const auto& members = unit.members;
    if (!delivery.lists(path) || std::any_of(members.begin(), members.end(), is_named)) continue;
    const bool behind = unit.state == State::outdated && !unit.is_owed();
    if (!behind && std::none_of(members.begin(), members.end(), is_newer)) continue;
    if (++changes_after_arrival_[path] >= kMostChangesAfterArrival)
      fail(unit, State::withheld, Hindrance::of(kChanged.problem));
    moved = true;
  }
  return moved;
}

void ChangeTracker::forget(const std::string& path) {
  units_.erase(path);
  offer_changed_ = true;
}

}  // namespace ptx::sender
