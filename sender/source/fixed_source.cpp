#include "sender/source/fixed_source.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/checkpoint/selection.hpp"
#include "common/fs/path.hpp"

namespace ptx::sender {
namespace {

constexpr Duration kQuietTime = 1s;
constexpr int kMostWaitsForQuiet = 8;
/// A look this recent stands, which spares a large tree a second pass right after its scan.
constexpr Duration kFreshFor = 500ms;

std::optional<fs::Status> look_at(const std::string& disk_path) {
  try {
    return fs::status_of(disk_path);
  } catch (const fs::SystemError&) {
    return std::nullopt;
  }
}

checkpoint::Wholeness format_of(const Snapshot& snapshot, EntryIndex entry) {
  try {
    return snapshot.files[entry]->wholeness(fs::name_of(snapshot.listing[entry].path));
  } catch (const fs::SystemError&) {
    return checkpoint::Wholeness::unknown;  // Its reader will say why.
  }
}

bool needs_relisting(const Snapshot& snapshot) {
  const std::span<const Entry> entries = snapshot.listing.entries();
  return snapshot.has_trouble(&Trouble::relist) ||
         std::any_of(entries.begin(), entries.end(), [](const Entry& entry) { return entry.extras->relist; });
}

}  // namespace

FixedSource::FixedSource(std::vector<Root> roots, const RunId& run, std::uint32_t chunk_size, Session& session,
                         Order order)
    : roots_(std::move(roots)),
      rules_{.checkpoints = session.options().checkpoints},
      session_(session),
      order_(order),
      disk_(roots_, session) {
  Scan found = scan(roots_, rules_, session, session.stop());
  for (const std::string& complaint : found.glob_complaints)
    session.notice(Severity::warning, NoticeCode::no_effect, complaint);
  if (found.entries.empty())
    throw Error(ErrorKind::usage, "--include and --exclude leave nothing to send. Check them",
                ErrorCode::nothing_selected);
  if (session.options().latest || session.options().best) pick_checkpoints(found);
  if (chunk_size == 0) chunk_size = chunk_size_for(Tally::of(found.entries).bytes);
  offer({.run = run, .chunk_size = chunk_size}, std::move(found));
  first_ = snapshot_;
}

void FixedSource::pick_checkpoints(Scan& found) {
  Scan examined = found;
  disk_.examine_newest(examined, {});
  const Options& options = session_.options();
  const checkpoint::Table table = checkpoint::read_table(examined.entries, options.checkpoints);
  std::vector<bool> selected(found.entries.size(), true);
  for (const auto& [severity, code, text] : checkpoint::select_saves(examined.entries, table, options, selected))
    session_.notice(severity, code, text);
  for (EntryIndex index = 0; index < selected.size(); ++index) {
    if (!selected[index]) left_out_.insert(found.entries[index].path);
  }
  found.keep(selected);
}

void FixedSource::offer(const ListingHeader& header, Scan all) {
  disk_.examine_newest(all, header.run);
  if (order_ == Order::useful_first) all = in_arrival_order(std::move(all));
  snapshot_ = std::make_shared<const Snapshot>(
      Snapshot{Listing(header, std::move(all.entries)), std::move(all.files), file_time_now()});
  looked_at_ = session_.clock().now();
}

void FixedSource::look_for_more() {
  const std::lock_guard lock(mutex_);
  scope_.widen();
  if (tracker_) tracker_->forgive_restless();
}

std::shared_ptr<const Snapshot> FixedSource::latest(const Stop& stop) {
  const std::lock_guard lock(mutex_);
  Clock& clock = session_.clock();
  // A mount that fails for some seconds must not use up all of a receiver's rounds.
  if (snapshot_->has_trouble(&Trouble::disk_may_recover)) clock.sleep(session_.stall_timeout(), stop);
  const bool is_stale = std::exchange(is_disowned_, false) || needs_relisting(*snapshot_);
  if (is_stale || (clock.now() - looked_at_ >= kFreshFor && has_moved(stop))) {
    for (int waits = 0; !look(waits < kMostWaitsForQuiet, stop) && waits < kMostWaitsForQuiet; ++waits)
      clock.sleep(kQuietTime, stop);
    if (tracker().take_change() || is_stale) offer_units(stop);
  }
  scope_.narrow_again();
  return snapshot_;
}

/// Whether a scan would differ from the snapshot. It keeps no second copy of a large tree in memory.
bool FixedSource::has_moved(const Stop& stop) const {
  const Listing& listing = snapshot_->listing;
  for (EntryIndex index = 0; index < listing.size(); ++index) {
    stop.check();
    const std::shared_ptr<SourceFile>& file = snapshot_->files[index];
    if (listing[index].reason() == Reason::changing) return true;
    if (!file) continue;
    const std::optional<fs::Status> now = look_at(file->disk_path());
    if (!now || !now->unchanged_since(file->listed()) || file->trouble()) return true;
  }
  if (!scope_.is_wide()) return false;
  if (snapshot_ != first_) return true;
  const auto listed = snapshot_->by_path();
  const Scan others = scan(roots_, rules_, session_, stop, [&](std::string_view path) {
    const auto known = listed.find(path);
    return known != listed.end() ? snapshot_->files[known->second] != nullptr : left_out_.contains(path);
  });
  return std::any_of(others.entries.begin(), others.entries.end(), [&](const Entry& entry) {
    const auto known = listed.find(entry.path);
    if (known == listed.end()) return true;
    const Entry& old = listing[known->second];
    return old.kind != entry.kind || old.mtime_ns != entry.mtime_ns ||
           (!old.is_folder() && (old.target() != entry.target() || old.problem() != entry.problem()));
  });
}

ChangeTracker& FixedSource::tracker() {
  if (tracker_) return *tracker_;
  tracker_.emplace(ChangeTracker::Setup{.settle = kQuietTime, .policy = ChangeTracker::Policy::once});
  tracker_->adopt({{first_->listing.entries().begin(), first_->listing.entries().end()}, first_->files},
                  {session_.clock().now(), std::chrono::system_clock::now()});
  return *tracker_;
}

bool FixedSource::look(bool may_wait, const Stop& stop) {
  Clock& clock = session_.clock();
  // A file that came after the start, and left before this receiver began, is not missed.
  const Snapshot& listed = scope_.is_wide() ? *first_ : *snapshot_;
  const WallTime began = std::chrono::system_clock::now();
  Scan found = scan(roots_, rules_, session_, stop, [&](std::string_view path) { return left_out_.contains(path); });
  tracker().observe(scope_.apply(listed, std::move(found)), {clock.now(), began});
  for (Unit* unit : tracker().due(clock.now())) {
    tracker().judge(*unit, may_wait ? find_hindrance(*unit, disk_) : std::nullopt, clock.now());
    if (unit->is_offered()) disk_.prepare(*unit, kQuietTime, listed.listing.chunk_size(), stop);
  }
  std::ignore = tracker().take_news();  // The end of the transfer names what is left.
  return !tracker().next_due(clock.now());
}

/// A file that has not come to rest is listed as skipped.
void FixedSource::offer_units(const Stop& stop) {
  std::vector<const Unit*> units;
  for (const auto& [path, unit] : tracker().units()) {
    if (unit.state != Unit::State::lost && !unit.hidden) units.push_back(&unit);
  }
  std::sort(units.begin(), units.end(),
            [](const Unit* a, const Unit* b) { return path_less(a->top().path, b->top().path); });
  Scan all;
  for (const Unit* unit : units) {
    for (const Member& member : unit->members) {
      stop.check();
      all.add(member.entry, member.file);
      const bool restless = tracker().is_restless(member.entry.path);
      if (!member.file || (!restless && (!unit->is_waiting() || member.entry.revision <= offered_revision_))) continue;
      Entry& entry = all.entries.back();
      entry.kind = EntryKind::skipped;
      entry.size = 0;
      entry.extras = Extras{.problem = kChanged.problem, .relist = !restless};
      all.files.back() = nullptr;
    }
  }
  offered_revision_ = tracker().last_revision();
  all.keep(std::vector<bool>(all.entries.size(), true));
  offer(first_->listing.header(), std::move(all));
}

void FixedSource::will_send(const Snapshot& snapshot, EntryIndex entry) {
  format_of(snapshot, entry);  // Once it has changed, nothing shows whether this version was whole.
  const std::lock_guard lock(mutex_);
  if (tracker_) LocalDisk::leave_open(*tracker_, snapshot.listing[entry]);
}

void FixedSource::acknowledge(const Snapshot& snapshot, const Receipt& receipt) {
  const std::lock_guard lock(mutex_);
  if (tracker_) tracker_->acknowledge(snapshot, receipt);
}

/// A writer that pauses leaves a file or a folder that looks finished. So once everything has arrived, the tracker is
/// asked again, if there is any sign that it would have something to say.
bool FixedSource::disowns(const Snapshot& snapshot, const Receipt& receipt, const Stop& stop) {
  const std::lock_guard lock(mutex_);
  const SendScope::Format format = [&](EntryIndex index) { return format_of(snapshot, index); };
  bool has_sign = false;
  for (const EntryIndex index : scope_.narrow_to_saves(snapshot, receipt, format)) {
    stop.check();
    const Entry& entry = snapshot.listing[index];
    const SourceFile* file = snapshot.files[index].get();
    const std::optional<fs::Status> now =
        look_at(file != nullptr ? file->disk_path() : disk_path_of(roots_, entry.path));
    if (now && (file != nullptr ? !now->unchanged_since(file->listed()) : now->mtime_ns != entry.mtime_ns))
      has_sign = true;
    if ((entry.is_in_save_folder() && entry.save->fault != Save::Fault::none) ||
        (file != nullptr && format(index) == checkpoint::Wholeness::cut)) {
      tracker().doubt(entry.path);
      has_sign = true;
    }
  }
  if (!has_sign) return false;
  look(true, stop);
  is_disowned_ = tracker().has_moved_past(snapshot, receipt);
  for (const auto& [path, unit] : tracker().units()) {
    if (is_disowned_ || unit.hindrance.kind > Hindrance::Kind::cut) continue;
    session_.notice_once(Severity::warning, NoticeCode::checkpoint_unfinished,
                         cat(quote(path), " was sent as it is, but it ", unit.hindrance.text));
  }
  return is_disowned_;
}

}  // namespace ptx::sender
