#include "sender/source/fixed_source.hpp"

#include <algorithm>
#include <unordered_map>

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

bool has_trouble(const Snapshot& snapshot, bool Trouble::* kind) {
  return std::any_of(snapshot.files.begin(), snapshot.files.end(), [&](const std::shared_ptr<SourceFile>& file) {
    const std::optional<Trouble> trouble = file ? file->trouble() : std::nullopt;
    return trouble && (*trouble).*kind;
  });
}

bool needs_relisting(const Snapshot& snapshot) {
  const std::span<const Entry> entries = snapshot.listing.entries();
  return has_trouble(snapshot, &Trouble::relist) ||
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
  if (order_ == Order::useful_first) {
    disk_.examine_newest(all, header.run);
    all = in_arrival_order(std::move(all));
  }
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
  if (has_trouble(*snapshot_, &Trouble::disk_may_recover)) clock.sleep(session_.stall_timeout(), stop);
  if (pause_) clock.sleep(*pause_, stop);
  if (pause_ || needs_relisting(*snapshot_) || (clock.now() - looked_at_ >= kFreshFor && has_moved(stop))) {
    await_rest(stop);
    if (tracker().take_change() || pause_ || needs_relisting(*snapshot_)) offer_units(stop);
  }
  pause_.reset();
  scope_.narrow_again();
  return snapshot_;
}

/// Whether a scan would differ from the snapshot. It keeps no second copy of a large tree in memory.
bool FixedSource::has_moved(const Stop& stop) const {
  const Listing& listing = snapshot_->listing;
  std::unordered_map<std::string_view, EntryIndex> listed(listing.size());
  for (EntryIndex index = 0; index < listing.size(); ++index) {
    stop.check();
    listed.emplace(listing[index].path, index);
    const std::shared_ptr<SourceFile>& file = snapshot_->files[index];
    if (listing[index].reason() == Reason::changing) return true;
    if (!file) continue;
    const std::optional<fs::Status> now = look_at(file->disk_path());
    if (!now || !now->unchanged_since(file->listed()) || file->trouble()) return true;
  }
  if (!scope_.is_wide()) return false;
  const Scan others = scan(roots_, rules_, session_, stop, [&](std::string_view path) {
    const auto known = listed.find(path);
    return known != listed.end() ? snapshot_->files[known->second] != nullptr : left_out_.contains(path);
  });
  return snapshot_ != first_ || std::any_of(others.entries.begin(), others.entries.end(), [&](const Entry& entry) {
           const auto known = listed.find(entry.path);
           if (known == listed.end()) return true;
           const Entry& old = listing[known->second];
           return old.kind != entry.kind || old.mtime_ns != entry.mtime_ns ||
                  (!old.is_folder() && (old.target() != entry.target() || old.problem() != entry.problem()));
         });
}

ChangeTracker& FixedSource::tracker() {
  if (tracker_) return *tracker_;
  tracker_.emplace(ChangeTracker::Rules{.settle = kQuietTime, .drops_temporaries = false});
  tracker_->adopt({{first_->listing.entries().begin(), first_->listing.entries().end()}, first_->files});
  tracker_->begin_finishing();
  return *tracker_;
}

void FixedSource::await_rest(const Stop& stop) {
  Clock& clock = session_.clock();
  // A file that came after the start, and left before this receiver began, is not missed.
  const Snapshot& listed = scope_.is_wide() ? *first_ : *snapshot_;
  for (int waits = 0;; ++waits) {
    const WallTime began = std::chrono::system_clock::now();
    Scan found = scope_.apply(
        listed, scan(roots_, rules_, session_, stop, [&](std::string_view path) { return left_out_.contains(path); }));
    tracker().observe(std::move(found), {clock.now(), began});
    for (Unit* unit : tracker().due(clock.now())) {
      disk_.prepare(*unit, kQuietTime, listed.listing.chunk_size(), stop);
      tracker().judge(*unit, std::nullopt, clock.now());
    }
    std::ignore = tracker().take_news();  // The end of the transfer names what is left.
    if (!tracker().next_due(clock.now()) || waits == kMostWaitsForQuiet) return;
    clock.sleep(kQuietTime, stop);
  }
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
  if (tracker_) LocalDisk::hold(*tracker_, snapshot.listing[entry]);
}

void FixedSource::acknowledge(const Snapshot& snapshot, const Receipt& receipt) {
  const std::lock_guard lock(mutex_);
  if (tracker_) tracker_->acknowledge(snapshot, receipt);
}

bool FixedSource::disowns(const Snapshot& snapshot, const Receipt& receipt, const Stop& stop) {
  const std::lock_guard lock(mutex_);
  const auto look = [&](EntryIndex entry) {
    stop.check();
    const std::shared_ptr<SourceFile>& file = snapshot.files[entry];
    return file ? look_at(file->disk_path()) : look_at(disk_path_of(roots_, snapshot.listing[entry].path));
  };
  const SendScope::Doubts doubts =
      scope_.look_again(snapshot, receipt, look, [&](EntryIndex entry) { return format_of(snapshot, entry); });
  for (const std::string& path : doubts.changed_files) tracker().note_changed_after_arrival(path);
  if (doubts.any()) pause_ = Duration::zero();
  return doubts.any() || awaits_unfinished_save(snapshot, receipt);
}

/// Gives a save that is known to be unfinished some time to go on. One that does not is sent as it is, with a warning.
bool FixedSource::awaits_unfinished_save(const Snapshot& snapshot, const Receipt& receipt) {
  Scan suspects;
  for (EntryIndex index = 0; index < snapshot.listing.size(); ++index) {
    const Entry& entry = snapshot.listing[index];
    const bool is_cut = snapshot.files[index] && !snapshot.files[index]->trouble() &&
                        !contains(receipt.declined, index) && format_of(snapshot, index) == checkpoint::Wholeness::cut;
    if (is_cut || entry.is_in_save_folder()) suspects.add(entry, snapshot.files[index]);
  }
  std::vector<std::string> warnings;
  std::int64_t last_write = 0;
  for (const Unit& unit : split_into_units(std::move(suspects), false)) {
    const auto hindrance = find_hindrance(unit, disk_);
    if (!hindrance || hindrance->kind > Hindrance::Kind::cut) continue;
    warnings.push_back(cat(quote(unit.top().path), " was sent as it is, but it ", hindrance->text));
    for (const Member& member : unit.members) last_write = std::max(last_write, member.entry.mtime_ns);
  }
  const Duration quiet = std::chrono::nanoseconds(std::max<std::int64_t>(file_time_now() - last_write, 0));
  if (quiet < kRestOfUnfinishedSave && std::exchange(paused_for_, offered_revision_) != offered_revision_) {
    pause_ = kRestOfUnfinishedSave - quiet;
    return true;
  }
  for (const std::string& warning : warnings)
    session_.notice_once(Severity::warning, NoticeCode::checkpoint_unfinished, warning);
  return false;
}

}  // namespace ptx::sender
