#include "sender/source/tracker.hpp"

#include <utility>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "sender/source/chunk_reader.hpp"
#include "sender/source/flaky_disk.hpp"

namespace ptx::sender {
namespace {

/// A deleted file that is held open still takes its space, so few are.
constexpr std::size_t kMostUnitsHeld = 2;
constexpr std::size_t kMostFilesHeld = 512;
constexpr std::uint64_t kSmallestFileHeld = kMiB;
const std::string kLost = "it was deleted at the source before it could be sent";
constexpr std::string_view kReadyFileAdvice = ". If your trainer writes no such file, use --ready-file NAME or none";
constexpr std::string_view kReplacesRemoved =
    "it would replace the only copy of a different checkpoint, which --remove-sent removed here. Send it to another "
    "place, or to replace that copy, start the watch again ";

/// A folder's time moves with every temporary in it, and says nothing that its contents do not.
bool is_same_version(const Member& known, const Member& found) {
  if (known.entry.kind != found.entry.kind || known.entry.detail != found.entry.detail) return false;
  if (!known.file || !found.file) return !known.file && !found.file;
  const std::optional<Trouble> trouble = known.file->trouble();
  return found.file->listed().unchanged_since(known.file->listed()) && !(trouble && trouble->relist);
}

/// Splits a scan into units. Temporaries are left out, but for a hash of the state of those inside a checkpoint.
template <typename Take>
void for_each_unit(Scan& scan, Take take) {
  std::vector<Member> unit;
  Hash temporaries{};
  std::string temporary;
  for (std::size_t i = 0; i < scan.entries.size(); ++i) {
    Entry& entry = scan.entries[i];
    const bool inside = !unit.empty() && unit.front().entry.kind == EntryKind::checkpoint &&
                        fs::is_beneath(entry.path, unit.front().entry.path);
    const bool beneath_temporary = !temporary.empty() && fs::is_beneath(entry.path, temporary);
    if (beneath_temporary || (!fs::parent_of(entry.path).empty() && is_temporary(fs::name_of(entry.path)))) {
      if (!beneath_temporary) temporary = entry.path;
      if (inside) temporaries = hash_of(bytes_of(cat(text_of(temporaries), entry.size, ' ', entry.mtime_ns)));
      continue;
    }
    if (!inside && !unit.empty()) take(std::exchange(unit, {}), std::exchange(temporaries, {}));
    if (!inside && entry.kind == EntryKind::folder && checkpoint_step(fs::name_of(entry.path))) {
      entry.kind = EntryKind::checkpoint;
    }
    unit.push_back({std::move(entry), std::move(scan.files[i])});
  }
  if (!unit.empty()) take(std::move(unit), temporaries);
}

}  // namespace

void Tracker::update(Scan scan, WallTime began, bool finishing, const Stop& stop) {
  ++scans_;
  for_each_unit(
      scan, [this](std::vector<Member> found, const Hash& temporaries) { take_unit(std::move(found), temporaries); });
  for (auto place = units_.begin(); place != units_.end();) {
    if (place->second.seen_in_scan == scans_) {
      judge((place++)->second, finishing, stop);
    } else {
      note_absence(place);
    }
  }
  last_scan_began_ = began;
}

void Tracker::take_unit(std::vector<Member> found, const Hash& temporaries) {
  Unit& unit = units_[found.front().entry.path];
  // A checkpoint that has lost files is being deleted, and the whole of it is still to be had.
  if (unit.held && unit.is_owed() && found.size() < unit.members.size() && !unit.has_trouble()) return;
  unit.seen_in_scan = scans_;
  if (std::exchange(unit.hidden, false)) news_ = true;
  const std::uint32_t revisions_before = revisions_;
  const bool still_writing = std::exchange(unit.temporaries, temporaries) != temporaries;
  if (carry_over(unit, found)) {
    if (!still_writing || unit.is_offered()) return;
  } else {
    // A delivered file that changes need not leave the listing before its next version enters it.
    if (unit.is_offered() && !unit.is_checkpoint() && !unit.is_owed()) unit.state = Unit::State::settling;
    const auto is_gone = [&](const Member& known) {
      const auto same_path = [&](const Member& now) { return now.entry.path == known.entry.path; };
      return known.file && !known.answered && std::none_of(found.begin(), found.end(), same_path);
    };
    const auto is_new = [&](const Member& member) { return member.file && member.entry.revision > revisions_before; };
    // A trainer that also writes something is renaming or saving again, and not deleting.
    unit.dwindling = (unit.dwindling || std::any_of(unit.members.begin(), unit.members.end(), is_gone)) &&
                     std::none_of(found.begin(), found.end(), is_new);
    unit.read_error = unit.find_read_error();
    if (!unit.read_error.empty()) {
      session_.notice_once(Severity::warning, cat(quote(unit.top().path), " will be tried again: ", unit.read_error));
    }
    unit.members = std::move(found);
    unit.held = false;
    ready_file_seen_ = ready_file_seen_ || (unit.is_checkpoint() && unit.has_file(options_.ready_file));
  }
  set_state(unit, Unit::State::settling);
  unit.unfinished_at = last_scan_began_;
  unit.changed_at = session_.clock().now();
  if (scans_ != 1) return;
  // What was there at the start has been quiet for as long as its times say.
  const auto age = std::chrono::system_clock::now().time_since_epoch() - std::chrono::nanoseconds(unit.last_write_ns());
  unit.changed_at -= std::clamp<Duration>(age, Duration::zero(), options_.settle);
}

/// Returns true if nothing differs. Otherwise gives `found` what is known of its unchanged members.
bool Tracker::carry_over(Unit& unit, std::vector<Member>& found) {
  const auto same = [](const Member& known, const Member& now) {
    return known.entry.path == now.entry.path && is_same_version(known, now);
  };
  const bool was_gone = unit.state == Unit::State::lingering || unit.state == Unit::State::lost;
  if (!was_gone && std::equal(unit.members.begin(), unit.members.end(), found.begin(), found.end(), same)) return true;
  std::map<std::string_view, const Member*> known;
  for (const Member& member : unit.members) known.emplace(member.entry.path, &member);
  for (Member& member : found) {
    const auto earlier = known.find(member.entry.path);
    if (!was_gone && earlier != known.end() && same(*earlier->second, member)) {
      member = *earlier->second;
      if (member.file) member.file->release();
    } else {
      member.entry.revision = ++revisions_;
    }
  }
  return false;
}

const Unit* Tracker::unit_above(std::string_view path) const {
  for (path = fs::parent_of(path); !path.empty(); path = fs::parent_of(path)) {
    const auto above = units_.find(path);
    if (above != units_.end() && above->second.top().kind != EntryKind::folder) return &above->second;
  }
  return nullptr;
}

/// Deals with a unit that the last scan did not find, and moves `place` past it.
void Tracker::note_absence(Units::iterator& place) {
  Unit& unit = place->second;
  const Unit* above = unit_above(place->first);
  if (std::exchange(unit.hidden, above != nullptr) != unit.hidden) news_ = true;
  const bool out_of_sight = above != nullptr && above->top().kind == EntryKind::skipped;
  const bool mattered = unit.is_checkpoint() || unit.promised || unit.state != Unit::State::settling;
  if (!out_of_sight && (!(unit.is_owed() || unit.dwindling) || !mattered)) {
    release(unit);
    news_ = true;
    place = units_.erase(place);
    return;
  }
  ++place;
  if (out_of_sight || unit.state == Unit::State::lost) return;
  if (unit.held && !unit.has_trouble()) {
    unit.state = Unit::State::lingering;
  } else {
    release(unit);
    give_up(unit, Unit::State::lost, kLost);
  }
}

void Tracker::give_up(Unit& unit, Unit::State state, const std::string& why) {
  if (unit.state == state && unit.hindrance == why) return;
  set_state(unit, state);
  unit.hindrance = why;
  unit.unreported = !by_code_ && !unit.hidden;
  if (!unit.unreported) session_.report({unit.top().path, 0, FileStatus::undelivered, why});
}

void Tracker::set_state(Unit& unit, Unit::State state) {
  news_ = news_ || !unit.is_waiting();
  unit.state = state;
  unit.unreported = false;
  if (!unit.is_waiting()) news_ = unit.was_listed = true;
}

/// Finds out whether a quiet checkpoint can go, and says why if it cannot.
bool Tracker::is_hindered(Unit& unit, const Stop& stop) {
  if (!is_finished(unit, stop)) return true;
  const auto withhold = [&](const std::string& why) {
    give_up(unit, Unit::State::withheld, why);
    return true;
  };
  for (const Member& member : unit.members) {
    const Entry& entry = member.entry;
    if (stands_for_unread_data(entry)) return withhold(cannot_go_without(entry.path, entry.detail));
  }
  try {
    ChunkReader reader(session_.clock(), stop, chunk_size_);
    if (session_.options().overwrite || !removals_.clashes_with(unit, reader)) return false;
    return withhold(cat(kReplacesRemoved, by_code_ ? "and give its receiver --overwrite" : "with --overwrite"));
  } catch (const Unreadable& error) {
    return withhold(cat("it cannot be compared with the removed checkpoint of its name: ", error.what()));
  }
}

bool Tracker::is_finished(Unit& unit, const Stop& stop) {
  const bool failed_last_time = std::exchange(unit.may_recover, false);
  if (unit.dwindling && !unit.is_owed()) {
    unit.hindrance = "is being deleted";
    set_state(unit, Unit::State::unfinished);
    return false;
  }
  try {
    const auto look = [&] { return readiness_of(disk_path_of(roots_, unit.top().path), options_.ready_file); };
    const Readiness readiness = failed_last_time ? look() : despite_flaky_disk(session_.clock(), stop, look);
    // A filter may keep the ready file out of every scan.
    ready_file_seen_ = ready_file_seen_ || readiness != Readiness::no_ready_file;
    if (readiness == Readiness::finished) return true;
    wait_for_ready_file(unit, readiness);
  } catch (const fs::SystemError& error) {
    const std::string why = cannot_go_without(options_.ready_file, "the source cannot read it: " + error.reason());
    give_up(unit, Unit::State::withheld, why);
    unit.may_recover = error.may_pass();
  }
  return false;
}

void Tracker::wait_for_ready_file(Unit& unit, Readiness readiness) {
  const std::string name = printable(options_.ready_file);
  const std::string why = readiness == Readiness::no_ready_file ? cat("has no ", name, " yet")
                                                                : cat("has a ", name, " that does not parse yet");
  set_state(unit, Unit::State::unfinished);
  if (std::exchange(unit.hindrance, why) == why) return;
  session_.notice(
      Severity::warning,
      cat(quote(unit.top().path), " is waiting: it ", why,
          ready_file_seen_ ? "" : ". No checkpoint has had one so far, so none is being sent", kReadyFileAdvice));
}

void Tracker::judge(Unit& unit, bool finishing, const Stop& stop) {
  if (unit.state == Unit::State::ready || (unit.state == Unit::State::withheld && !unit.may_recover)) return;
  const Member& first = unit.members.front();
  const bool quiet = session_.clock().now() - unit.changed_at >= options_.settle;
  const bool log = first.file && first.file->is_log();
  if (!quiet && first.entry.kind != EntryKind::folder && !(finishing && log)) return;

  if (unit.is_checkpoint() && is_hindered(unit, stop)) return;
  if (log && !quiet) {
    try {
      ChunkReader(session_.clock(), stop, chunk_size_).pin(first.file);
    } catch (const Unreadable&) {
      return;
    }
  }
  set_state(unit, Unit::State::ready);
  unit.dwindling = false;
  if (!by_code_) return;
  for (const Member& member : unit.members) {
    if (member.entry.kind != EntryKind::skipped) continue;
    session_.report({member.entry.path, 0, FileStatus::undelivered, printable(member.entry.detail)});
  }
}

void Tracker::begin_last_round() {
  for (auto& [path, unit] : units_) {
    if (!unit.is_waiting()) continue;
    if (!ready_file_seen_ && unit.state == Unit::State::unfinished && unit.is_owed()) {
      give_up(unit, Unit::State::withheld,
              cat("it has no ", printable(options_.ready_file), ", and no checkpoint had one", kReadyFileAdvice));
    } else {
      // A trainer that is stopped may well leave a new checkpoint half written, and that is no failure.
      unit.promised = !unit.is_checkpoint() || (unit.was_listed && (unit.is_owed() || unit.dwindling));
    }
  }
}

Scan Tracker::offer(WatchPhase phase) {
  news_ = false;
  std::vector<const Unit*> listed;
  for (auto& [path, unit] : units_) {
    if (unit.hidden || (unit.is_waiting() && !unit.promised)) continue;
    unit.promised = phase == WatchPhase::last_round;
    listed.push_back(&unit);
  }
  put_in_sending_order(listed);

  Scan scan;
  for (const Unit* unit : listed) {
    if (unit->is_offered()) {
      for (const Member& member : unit->members) scan.add(member.entry, member.file);
    } else {
      Entry entry = unit->stand_in();
      // Another revision than any that the receiver may have settled.
      entry.revision = ++revisions_;
      scan.add(std::move(entry));
    }
  }
  return scan;
}

Unit* Tracker::unit_with(std::string_view path) {
  for (; !path.empty(); path = fs::parent_of(path)) {
    if (const auto found = units_.find(path); found != units_.end()) return &found->second;
  }
  return nullptr;
}

/// The uploader declines a skipped entry once it has reported it.
void Tracker::note_reports(const Listing& listing, const Receipt& receipt) {
  for (EntryIndex entry = 0; entry < listing.size(); ++entry) {
    if (listing[entry].kind != EntryKind::skipped || !contains(receipt.declined, entry)) continue;
    if (const auto named = units_.find(listing[entry].path); named != units_.end()) named->second.unreported = false;
  }
}

void Tracker::acknowledge(const Snapshot& snapshot, const Receipt& receipt) {
  const Listing& listing = snapshot.listing;
  std::map<std::uint32_t, EntryIndex> by_revision;
  for (EntryIndex entry = 0; entry < listing.size(); ++entry) by_revision.emplace(listing[entry].revision, entry);
  note_reports(listing, receipt);

  for (auto& [path, unit] : units_) {
    for (Member& member : unit.members) {
      const auto listed = by_revision.find(member.entry.revision);
      if (listed == by_revision.end()) continue;
      const bool declined = contains(receipt.declined, listed->second);
      const bool held = member.entry.kind != EntryKind::skipped && contains(receipt.held, listed->second);
      const std::optional<Trouble> trouble = member.file && !held ? member.file->trouble() : std::nullopt;
      // A receipt's ranges may be cut short, but `complete` covers whatever the source could supply.
      const bool answered = held || declined || (trouble ? !trouble->relist : receipt.verdict == Verdict::complete);
      if (by_code_ && answered && !member.answered && !member.entry.is_folder()) {
        const Entry& entry = member.entry;
        if (held) {
          session_.report({entry.path, entry.size});
        } else if (trouble) {
          session_.report({entry.path, entry.size, FileStatus::undelivered, trouble->reason});
        } else if (declined && !receipt.message.empty()) {
          session_.report({entry.path, entry.size, FileStatus::undelivered, "the receiver did not take it"});
        }
      }
      member.confirmed = held;
      member.answered = answered;
    }
    if (unit.held && !unit.is_owed()) release(unit);
  }
}

void Tracker::hold(std::string_view path) {
  Unit* unit = unit_with(path);
  if (unit == nullptr || unit->held || unit->state != Unit::State::ready || unit->members.size() > kMostFilesHeld)
    return;
  if (!unit->is_checkpoint() && unit->top().size < kSmallestFileHeld) return;
  try {
    for (const Member& member : unit->members) {
      if (member.file) member.file->hold();
    }
  } catch (const fs::SystemError&) {
    release(*unit);
    return;
  }
  unit->held = true;
  std::deque<std::string>& held = unit->is_checkpoint() ? held_checkpoints_ : held_files_;
  std::erase(held, unit->top().path);
  held.push_back(unit->top().path);
  if (held.size() <= kMostUnitsHeld) return;
  if (const auto oldest = units_.find(held.front()); oldest != units_.end()) release(oldest->second);
  held.pop_front();
}

void Tracker::release(Unit& unit) {
  for (const Member& member : unit.members) {
    if (member.file) member.file->release();
  }
  unit.held = false;
}

void Tracker::forget(const std::string& path) {
  removals_.add(units_.at(path));
  units_.erase(path);
  ++forgotten_;
  news_ = true;
}

}  // namespace ptx::sender
