#include "sender/source/watched_source.hpp"

#include "common/base/text.hpp"

namespace ptx::sender {
namespace {

constexpr Duration kShortestPoll = 200ms;
constexpr Duration kUsualPoll = 1s;
constexpr Duration kLongestPoll = 4s;
/// A tree of this many entries is scanned only when its ChangeProbe says so, and now and then for what that misses.
constexpr std::size_t kLargeTree = 2000;
constexpr Duration kLongestWithoutScan = 20s;

/// Scanning takes a 200th of the time, unless that would delay a checkpoint; a slow mount gets a tenth at most.
Duration poll_interval(Duration scan_took, Duration settle) {
  const Duration shortest = std::clamp(settle, kShortestPoll, kUsualPoll);
  return std::clamp(200 * scan_took, shortest, std::max(kLongestPoll, 10 * scan_took));
}

std::string why_waiting(const Unit& unit) {
  const std::string path = printable(unit.top().path);
  return unit.state == Unit::State::settling ? path + " is still changing" : cat(path, ' ', unit.hindrance);
}

bool needs_relisting(const Snapshot& snapshot) {
  return std::any_of(snapshot.files.begin(), snapshot.files.end(), [](const std::shared_ptr<SourceFile>& file) {
    const std::optional<Trouble> trouble = file ? file->trouble() : std::nullopt;
    return trouble && trouble->relist;
  });
}

bool has_waiting_promise(const Tracker::Units& units) {
  return std::any_of(units.begin(), units.end(), [](const auto& named) {
    const Unit& unit = named.second;
    return unit.promised && unit.is_waiting() && !unit.hidden;
  });
}

}  // namespace

WatchedSource::WatchedSource(std::vector<Root> roots, const RunId& run, const SendOptions& options, Session& session)
    : roots_(std::move(roots)),
      options_(options.watch.value()),
      session_(session),
      header_{run, options.chunk_size != 0 ? options.chunk_size : kDefaultChunk, WatchPhase::watching},
      tracker_(roots_, options_, header_.chunk_size, options.destination.empty(), session),
      remover_(options_, session),
      poller_(session.stop()) {
  poller_.spawn([this, pause = look()] {
    try {
      poll(pause);
    } catch (...) {
      const std::lock_guard lock(mutex_);
      failure_ = std::current_exception();
    }
  });
}

void WatchedSource::poll(Duration pause) {
  for (;;) {
    Stop wake(&poller_.stop());
    std::optional<Stop::Waker> on_finish;
    if (!finish_by_) on_finish.emplace(session_.finish(), [&] { wake.request(); });
    wake.wait_for(pause);
    poller_.stop().check();
    const bool due = session_.finish().requested() || session_.clock().now() >= scan_due_at_;
    if (due || !probe_ || probe_->sees_change()) pause = look();
  }
}

Duration WatchedSource::look() {
  const Clock& clock = session_.clock();
  const bool finishing = session_.finish().requested();
  const WallTime began = std::chrono::system_clock::now();
  const Instant scan_began = clock.now();
  std::unique_lock lock(tracker_mutex_);
  const std::uint64_t removals = tracker_.units_forgotten();
  lock.unlock();
  Scan found = scan(roots_, session_, poller_.stop());
  probe_.reset();
  if (found.entries.size() >= kLargeTree) probe_.emplace(roots_, found);
  scan_due_at_ = {};
  // Leaves out the tracker's reading, whose length says nothing of the next scan.
  const Duration scan_took = clock.now() - scan_began;

  lock.lock();
  // The scan may have seen a checkpoint that has been removed since, and that would then seem lost.
  if (tracker_.units_forgotten() != removals) return Duration::zero();
  tracker_.update(std::move(found), began, finishing, poller_.stop());
  looked_at_ = began;
  const Instant now = clock.now();
  const std::optional<Instant> settled = next_settled();
  // What was written just before the finish gets its time to settle.
  if (finishing && !finish_by_) finish_by_ = now + options_.settle;
  if (finishing && header_.phase == WatchPhase::watching && (!settled || now >= *finish_by_)) {
    header_.phase = WatchPhase::last_round;
    tracker_.begin_last_round();
    name_what_stays_behind();
  }
  publish();

  Instant next = now + poll_interval(scan_took, options_.settle);
  if (settled) next = std::min(next, std::max(*settled, now + std::max(kShortestPoll / 4, 10 * scan_took)));
  if (!settled) scan_due_at_ = now + kLongestWithoutScan;
  return next - now;
}

std::optional<Instant> WatchedSource::next_settled() const {
  std::optional<Instant> next;
  for (const auto& [path, unit] : tracker_.units()) {
    if (unit.state != Unit::State::settling || unit.hidden) continue;
    next = std::min(next.value_or(Instant::max()), unit.changed_at + options_.settle);
  }
  return next;
}

void WatchedSource::name_what_stays_behind() {
  for (const auto& [path, unit] : tracker_.units()) {
    if (unit.is_waiting() && !unit.promised) session_.notice(Severity::warning, "not sent: " + why_waiting(unit));
  }
}

void WatchedSource::publish() {
  if (tracker_.has_news() || published_phase_ != header_.phase) {
    Scan offer = tracker_.offer(header_.phase);
    auto snapshot =
        std::make_shared<const Snapshot>(Snapshot{Listing(header_, std::move(offer.entries)), std::move(offer.files)});
    published_phase_ = header_.phase;
    const std::lock_guard lock(mutex_);
    snapshot_ = std::move(snapshot);
    names_a_waiting_unit_ = has_waiting_promise(tracker_.units());
  }
  show_backlog();
}

void WatchedSource::show_backlog() {
  std::optional<WallTime> delivered_until = looked_at_;
  bool idle = header_.phase == WatchPhase::watching;
  const Unit* waiting = nullptr;
  for (const auto& [path, unit] : tracker_.units()) {
    if (unit.is_waiting() && (waiting == nullptr || unit.is_checkpoint())) waiting = &unit;
    const bool to_come = !unit.is_beyond_help() && unit.state != Unit::State::unfinished && unit.is_owed();
    // Whoever waits for this time must have heard of every failure before it.
    if (!to_come && (!unit.unreported || unit.hidden)) continue;
    idle = idle && !unit.is_offered();
    delivered_until = std::min(delivered_until, unit.unfinished_at);
  }
  if (delivered_until) session_.meter().set_delivered_until(*delivered_until);
  const std::lock_guard lock(mutex_);
  idle_reason_.reset();
  if (idle) idle_reason_ = waiting == nullptr ? "for new files" : why_waiting(*waiting);
}

std::shared_ptr<const Snapshot> WatchedSource::latest(const Stop& stop) {
  // After the last round there is no other, so it waits a while for what changed under it to settle again.
  const Instant until = session_.clock().now() + 2 * options_.settle + kLongestPoll;
  for (;;) {
    std::unique_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    const bool last = snapshot_->listing.header().phase == WatchPhase::last_round;
    const bool may_improve = last && (names_a_waiting_unit_ || needs_relisting(*snapshot_));
    if (!may_improve || session_.clock().now() >= until) return snapshot_;
    lock.unlock();
    session_.clock().sleep(kShortestPoll, stop);
  }
}

std::optional<std::string> WatchedSource::idle_reason() const {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  return idle_reason_;
}

void WatchedSource::will_send(const Snapshot& snapshot, EntryIndex entry) {
  const std::lock_guard lock(tracker_mutex_);
  tracker_.hold(snapshot.listing[entry].path);
}

void WatchedSource::acknowledge(const Snapshot& snapshot, const Receipt& receipt) {
  const std::lock_guard lock(tracker_mutex_);
  tracker_.acknowledge(snapshot, receipt);
  // Only here, so that every removal rests on a receipt that was just given.
  if (options_.remove_sent) remover_.sweep(tracker_);
  publish();
}

}  // namespace ptx::sender
