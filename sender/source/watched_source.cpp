#include "sender/source/watched_source.hpp"

#include "common/base/text.hpp"
#include "common/checkpoint/selection.hpp"
#include "common/fs/path.hpp"
#include "sender/source/flaky_disk.hpp"

namespace ptx::sender {
namespace {

constexpr Duration kShortestPoll = 200ms;
constexpr Duration kUsualPoll = 1s;
constexpr Duration kLongestPoll = 4s;
/// A tree of this many entries is scanned only when its ChangeProbe says so, and now and then for what that misses.
constexpr std::size_t kLargeTree = 2000;
constexpr Duration kLongestWithoutScan = 20s;
/// A flush waits for a scan that began after it, and is likely to follow a declaration.
constexpr Duration kEagerAfterSave = 1s;

/// Scanning takes a 200th of the time, unless that would delay a checkpoint; a slow mount gets a tenth at most.
Duration poll_interval(Duration scan_took, Duration settle) {
  const Duration shortest = std::clamp(settle, kShortestPoll, kUsualPoll);
  return std::clamp(200 * scan_took, shortest, std::max(kLongestPoll, 10 * scan_took));
}

Problem why_waiting(const Unit& unit) {
  const std::string path = printable(unit.top().path);
  if (unit.state == Unit::State::changing) return {Reason::changing, path + " is still changing"};
  return {unit.hindrance.code, cat(path, ' ', unit.hindrance.text)};
}

checkpoint::Rules rules_of(const SendOptions& options) {
  checkpoint::Rules rules{
      .checkpoints = options.checkpoints, .is_being_written = true, .settle = options.watch->settle};
  if (options.watch->ready_file != checkpoint::kTrainerState) rules.ready_file = options.watch->ready_file;
  return rules;
}

}  // namespace

WatchedSource::WatchedSource(std::vector<Root> roots, const RunId& run, const SendOptions& options, Session& session)
    : roots_(std::move(roots)),
      options_(options.watch.value()),
      rules_(rules_of(options)),
      by_code_(options.destination.empty()),
      session_(session),
      declared_(roots_, options, session),
      header_{run, options.chunk_size != 0 ? options.chunk_size : kDefaultChunk, WatchPhase::watching},
      disk_(roots_, session),
      tracker_({options_.settle, run}),
      remover_(roots_, options, header_.chunk_size, session),
      poller_(session.stop()) {
  look();
  poller_.spawn([this] {
    try {
      poll();
    } catch (...) {
      const std::lock_guard lock(mutex_);
      failure_ = std::current_exception();
      has_first_verdicts_ = true;
    }
  });
  session.take_saves([this](const Saved& saved) { take_save(saved); });
}

void WatchedSource::poll() {
  for (;;) {
    poller_.stop().wait_for(kShortestPoll / 4);
    poller_.stop().check();
    const std::lock_guard lock(look_mutex_);
    const Instant now = session_.clock().now();
    const bool finishing = session_.finish().requested();
    const bool is_urgent = has_room_for_queued_.exchange(false) || (finishing && !finish_by_);
    if (now < look_due_at_ && !is_urgent) continue;
    if (is_urgent || finishing || now >= scan_due_at_ || !probe_ || probe_->sees_change()) {
      look();
    } else {
      look_due_at_ = now + pause_;
    }
  }
}

void WatchedSource::take_save(const Saved& saved) {
  const std::lock_guard lock(look_mutex_);
  if (finish_by_) throw Error(ErrorKind::usage, "this watch is finishing, and takes no more saves. Start another");
  look(&saved);
}

void WatchedSource::look(const Saved* saved) {
  const Clock& clock = session_.clock();
  const bool finishing = session_.finish().requested();
  const WallTime began = std::chrono::system_clock::now();
  const Instant scan_began = clock.now();
  std::unique_lock lock(tracker_mutex_);
  const std::uint64_t removals = remover_.removals();
  lock.unlock();
  Scan found = walk(roots_, rules_, session_, poller_.stop());
  probe_.reset();
  if (found.entries.size() >= kLargeTree) probe_.emplace(roots_, found);
  scan_due_at_ = {};
  // Leaves out the tracker's reading, whose length says nothing of the next scan.
  const Duration scan_took = clock.now() - scan_began;
  if (saved != nullptr) declared_.add(*saved, found, poller_.stop());

  lock.lock();
  look_due_at_ = {};
  // The scan may have seen a checkpoint that has been removed since, and that would then seem lost.
  if (remover_.removals() != removals) return;
  declared_.lay_over(found, tracker_);
  sort_into_saves(found, rules_, session_.options());
  declared_.doubt_the_rest(found);
  queued_since_ = declared_.queued_since();
  if (finishing) tracker_.begin_finishing();
  tracker_.observe(std::move(found), {clock.now(), began});
  if (saved != nullptr) tracker_.settle_the_untouched(clock.now());
  for (Unit* unit : tracker_.due(clock.now())) tracker_.judge(*unit, examine(*unit), clock.now());
  for (Unit* unit : tracker_.overdue(clock.now())) hurry(*unit);
  if (tracker_.scans() == 1) note_first_versions();
  looked_at_ = began;
  const Instant now = clock.now();
  const std::optional<Instant> settled = tracker_.next_due(now);
  // What was written just before the finish gets its time to settle.
  if (finishing && !finish_by_) finish_by_ = now + options_.settle;
  if (finishing && header_.phase == WatchPhase::watching && !queued_since_ && (!settled || now >= *finish_by_)) {
    header_.phase = WatchPhase::last_round;
    tracker_.begin_last_round();
  }
  publish();
  if (!first_verdicts_due_) first_verdicts_due_ = now + options_.settle;
  if (!settled || finishing || scan_began >= *first_verdicts_due_) has_first_verdicts_ = true;
  if (saved != nullptr) eager_until_ = now + kEagerAfterSave;
  schedule_look(now, scan_took, settled);
}

void WatchedSource::schedule_look(Instant now, Duration scan_took, std::optional<Instant> settled) {
  Instant next = now + poll_interval(scan_took, options_.settle);
  if (settled) next = std::min(next, std::max(*settled, now + std::max(kShortestPoll / 4, 10 * scan_took)));
  if (now < eager_until_) next = std::min(next, now + std::max(kShortestPoll, 10 * scan_took));
  if (!settled && now >= eager_until_) scan_due_at_ = now + kLongestWithoutScan;
  look_due_at_ = next;
  pause_ = next - now;
}

std::optional<Hindrance> WatchedSource::examine(Unit& unit) {
  const Stop& stop = poller_.stop();
  if (tracker_.is_restless(unit.top().path)) return Hindrance::of(kChanged.problem);
  std::optional<Hindrance> hindrance = find_hindrance(unit, disk_);
  for (const Duration pause : kFlakyDiskPauses) {
    // One that is withheld has had its pauses, and is tried once at each scan.
    if (!hindrance || hindrance->kind != Hindrance::Kind::failing_disk || unit.state == Unit::State::withheld) break;
    session_.clock().sleep(pause, stop);
    hindrance = find_hindrance(unit, disk_);
  }
  if (hindrance && hindrance->kind != Hindrance::Kind::cut) return hindrance;

  try {
    ChunkReader reader(session_.clock(), stop, header_.chunk_size);
    // A trainer that declares one name again and again means each save to replace the last.
    const bool is_meant = unit.is_as_declared() && unit.save->kind == Save::Kind::rolling;
    if (!session_.options().overwrite && !is_meant && remover_.would_be_replaced_by(unit, reader)) {
      return Hindrance{
          .text = cat("it would replace the only copy of a different checkpoint, which --remove-sent removed "
                      "here. Send it to another place, or to replace that copy, start the watch again ",
                      by_code_ ? "and give its receiver --overwrite" : "with --overwrite"),
          .code = Reason::differs};
    }
  } catch (const Unreadable& error) {
    if (unit.is_checkpoint())
      return Hindrance{.text = cat("it cannot be compared with the removed checkpoint of its name: ", error.what()),
                       .code = error.trouble.problem.code};
  }
  if (hindrance) return hindrance;
  unit.recorded = disk_.recorded_in(unit);
  unit.needs_pin = unit.needs_pin && !unit.is_as_declared();
  disk_.prepare(unit, options_.settle, header_.chunk_size, stop);
  return std::nullopt;
}

/// A save with no counter may be written again before the destination has seen that this sender had it. That is
/// likeliest of one that has just been restored, and so has yet to settle.
void WatchedSource::note_first_versions() {
  ChunkReader reader(session_.clock(), poller_.stop(), header_.chunk_size);
  for (const auto& [path, unit] : tracker_.units()) {
    if (!unit.save || !unit.save->counters.empty()) continue;
    const bool is_one_model = unit.is_offered() && !unit.is_checkpoint() && unit.save->kind != Save::Kind::unknown;
    if (!is_one_model && unit.state != Unit::State::changing) continue;
    try {
      for (const Member& member : unit.members) {
        if (member.file) first_versions_[member.entry.path] = reader.fingerprint(member.file);
      }
    } catch (const Unreadable&) {  // NOLINT(bugprone-empty-catch): then the destination keeps its version.
    }
  }
}

/// A version that is whole by its own format is copied aside and sent, since the next is about to take its place.
void WatchedSource::hurry(Unit& unit) {
  checkpoint::Wholeness wholeness = checkpoint::Wholeness::cut;
  try {
    wholeness = disk_.wholeness_of(unit.members.front());
  } catch (const fs::SystemError&) {
    return;  // The next scan will see what became of it.
  }
  if (wholeness == checkpoint::Wholeness::whole) {
    unit.needs_pin = true;
    tracker_.judge(unit, examine(unit), session_.clock().now());
  } else if (wholeness == checkpoint::Wholeness::unknown) {
    session_.notice_once(Severity::warning, NoticeCode::save_missed,
                         cat(quote(unit.top().path),
                             " is not being sent: it keeps changing within the settle time, and its "
                             "format does not show when it is whole. If it is saved that often, lower --settle"));
  }
}

/// Now, while there is still a machine on which to mend it.
void WatchedSource::warn_if_unrestorable(const Listing& listing) {
  const auto is_on_its_way = [](const auto& named) { return named.second.save && named.second.is_waiting(); };
  if (std::any_of(tracker_.units().begin(), tracker_.units().end(), is_on_its_way)) return;
  const std::optional<Notice> warning =
      checkpoint::explain_unrestorable(listing.entries(), checkpoint::read_table(listing.entries()));
  if (warning && warned_of_.insert(warning->code).second)
    session_.notice(warning->severity, warning->code, warning->text);
}

void WatchedSource::publish() {
  const ChangeTracker::News news = tracker_.take_news();
  for (const FileReport& failure : news.failures) session_.report(failure);
  // A bucket's uploader reports each file as it goes.
  if (by_code_) {
    for (const FileReport& answer : news.answers) session_.report(answer);
  }
  for (const auto& [severity, code, text] : news.warnings) session_.notice_once(severity, code, text);
  std::shared_ptr<const Snapshot> snapshot;
  if (tracker_.take_change()) {
    Scan offer = tracker_.offer(header_.phase);
    for (Entry& entry : offer.entries) {
      if (const auto first = first_versions_.find(entry.path);
          first != first_versions_.end() && entry.kind == EntryKind::file)
        entry.extras.set(&Extras::first_version, first->second);
    }
    snapshot = std::make_shared<const Snapshot>(
        Snapshot{Listing(header_, std::move(offer.entries)), std::move(offer.files), file_time_now()});
    warn_if_unrestorable(snapshot->listing);
  }
  const bool may_improve = std::any_of(tracker_.units().begin(), tracker_.units().end(), [](const auto& named) {
    const Unit& unit = named.second;
    const bool behind = unit.state == Unit::State::outdated && !unit.is_in_flight();
    return !unit.hidden && (behind || (unit.promised && unit.is_waiting() && unit.is_owed()));
  });
  {
    const std::lock_guard lock(mutex_);
    if (snapshot) snapshot_ = std::move(snapshot);
    may_improve_ = may_improve;
  }
  show_backlog();
}

void WatchedSource::show_backlog() {
  std::optional<WallTime> delivered_until = queued_since_.value_or(looked_at_);
  bool idle = header_.phase == WatchPhase::watching;
  const Unit* waiting = nullptr;
  for (const auto& [path, unit] : tracker_.units()) {
    if (unit.is_waiting() && (waiting == nullptr || unit.is_checkpoint())) waiting = &unit;
    const bool to_come = unit.is_owed() && (unit.is_offered() || unit.state == Unit::State::changing);
    if (!to_come && unit.state != Unit::State::outdated) continue;
    idle = idle && !unit.is_offered();
    delivered_until = std::min(delivered_until, unit.unfinished_at);
  }
  if (delivered_until) session_.meter().set_delivered_until(*delivered_until);
  const std::lock_guard lock(mutex_);
  idle_reason_.reset();
  if (idle)
    idle_reason_ = waiting == nullptr ? Problem{Reason::awaiting_files, "for new files"} : why_waiting(*waiting);
}

std::shared_ptr<const Snapshot> WatchedSource::latest(const Stop& stop) {
  // After the last round there is no other, so it waits a while for what changed under it to settle again.
  const Instant until = session_.clock().now() + 2 * options_.settle + kLongestPoll;
  for (;;) {
    std::unique_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    const bool last = snapshot_->listing.header().phase == WatchPhase::last_round;
    const bool may_improve = last && (may_improve_ || snapshot_->has_trouble(&Trouble::relist));
    if (!may_improve || session_.clock().now() >= until) return snapshot_;
    lock.unlock();
    session_.clock().sleep(kShortestPoll, stop);
  }
}

void WatchedSource::look_for_more() {
  while (!has_first_verdicts_) session_.clock().sleep(kShortestPoll / 4, poller_.stop());
}

std::optional<Problem> WatchedSource::idle_reason() const {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  return idle_reason_;
}

bool WatchedSource::disowns(const Snapshot& snapshot, const Receipt& receipt, const Stop& /*stop*/) {
  const std::lock_guard lock(tracker_mutex_);
  if (snapshot.listing.header().phase != WatchPhase::last_round || !tracker_.has_moved_past(snapshot, receipt))
    return false;
  publish();
  return true;
}

void WatchedSource::will_send(const Snapshot& snapshot, EntryIndex entry) {
  const std::lock_guard lock(tracker_mutex_);
  LocalDisk::leave_open(tracker_, snapshot.listing[entry]);
}

void WatchedSource::acknowledge(const Snapshot& snapshot, const Receipt& receipt) {
  const std::lock_guard lock(tracker_mutex_);
  tracker_.acknowledge(snapshot, receipt);
  if (queued_since_) has_room_for_queued_ = true;
  // Only here, so that every removal rests on a receipt that was just given.
  if (options_.remove_sent) remover_.sweep(tracker_);
  publish();
}

}  // namespace ptx::sender
