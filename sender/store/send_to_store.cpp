#include "sender/store/send_to_store.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "common/base/text.hpp"
#include "common/checkpoint/markers.hpp"
#include "common/checkpoint/table.hpp"
#include "common/fs/path.hpp"
#include "common/store/names.hpp"
#include "common/store/saved_upload.hpp"
#include "sender/store/leftovers.hpp"
#include "sender/store/prune.hpp"
#include "sender/store/removal_guard.hpp"
#include "sender/store/upload_pool.hpp"

namespace ptx::sender {
namespace {

constexpr int kMostRelistings = 3;
constexpr Duration kPollInterval = 200ms;

/// A place in a listing that everything before it must reach before anything after it starts.
struct Break {
  EntryIndex end = 0;
  bool is_recorded = true;  ///< In the manifest, so that it outlives the machine.
};

/// After each of a watch's checkpoints. In any other send, after the first model and after the latest checkpoint.
std::vector<Break> find_breaks(const Listing& listing) {
  std::vector<Break> breaks;
  for (const checkpoint::Run& run : checkpoint::read_table(listing.entries()).runs) {
    for (const checkpoint::RankedSave& save : run.saves) {
      const auto model = std::find_if(save.members.rbegin(), save.members.rend(),
                                      [&](EntryIndex index) { return listing[index].role == Role::model; });
      if (listing.header().phase != WatchPhase::single) {
        if (save.is_checkpoint()) breaks.push_back({save.members.back() + 1});
      } else if (save.is_finished() && model != save.members.rend() && save.row->kind != Save::Kind::unknown) {
        if (breaks.empty()) breaks.push_back({*model + 1, false});
        if (save.summary.latest) return {breaks.front(), {save.members.back() + 1}};
      }
    }
  }
  std::sort(breaks.begin(), breaks.end(), [](Break a, Break b) { return a.end < b.end; });
  return breaks;
}

/// A save may gain a file, or be finished, while this one stays the same.
void update_row(store::Manifest& manifest, const Entry& entry) {
  store::Record& record = manifest.records.at(entry.path);
  if (!record.content || record.entry.mtime_ns != entry.mtime_ns) return;
  record.entry.save = entry.save;
  record.entry.role = entry.role;
}

class StoreSender {
 public:
  StoreSender(SnapshotSource& source, store::ObjectStore& store, const SendOptions& options)
      : source_(source),
        store_(store),
        options_(options),
        session_(store.session()),
        manifests_(store),
        guard_(store, manifests_) {}

  Result run();

 private:
  void send_round(const Snapshot& snapshot, bool may_relist);
  void report_overview(const Listing& listing);
  void take_over_manifests(const Listing& listing);
  void announce_files(const Listing& listing, std::span<const Task> tasks);
  void send_batch(const Listing& listing, UploadPool& pool, std::span<Task> batch, bool may_relist);
  void send_tasks(const Listing& listing, UploadPool& pool, std::span<Task> batch, bool may_relist);
  void hold_back_if_early(const Listing& listing, Task& marker) const;
  void report(const Entry& entry, const Outcome& outcome);
  void commit(const Snapshot& snapshot);
  bool was_unfinished(const Snapshot& snapshot);
  void discard_abandoned();
  void warn_of_leftovers();
  [[nodiscard]] Result result() const;

  SnapshotSource& source_;
  store::ObjectStore& store_;
  const SendOptions& options_;
  Session& session_;

  Manifests manifests_;
  RemovalGuard guard_;
  UploadedFiles uploaded_;
  std::map<EntryIndex, std::vector<EntryIndex>> vouched_by_;  ///< For each marker of the round.
  std::optional<Tally> overview_;
  std::vector<std::string> leftovers_;  ///< What earlier uploads left unfinished, and this one does not take up.
  std::set<std::string> abandoned_;     ///< Names under which the store may hold the start of what will never be sent.
  bool prune_is_due_ = false;
  bool relist_wanted_ = false;
  bool resend_wanted_ = false;  ///< Another round is due even if the source does not change.
};

Result StoreSender::run() {
  if (!options_.dry_run) store::sweep_saved_uploads(session_);
  if (options_.watch && options_.watch->remove_sent) {
    if (const std::string doubt = store_.doubt_about_durability(); !doubt.empty())
      session_.notice(Severity::warning, NoticeCode::not_durable, doubt);
  }
  if (options_.seal)
    session_.notice(Severity::note, NoticeCode::keep_code,
                    "keep the code somewhere safe: without it nobody can read this upload, and it cannot be recovered");

  std::shared_ptr<const Snapshot> sent;
  for (int relistings = 0;;) {
    const std::shared_ptr<const Snapshot> snapshot = source_.latest(session_.stop());
    const bool watching = snapshot->listing.header().phase == WatchPhase::watching && !options_.dry_run;
    if (watching && snapshot == sent && !resend_wanted_) {
      session_.meter().set_activity(Activity::watching, source_.idle_reason().value_or(Problem()));
      session_.meter().note_progress();
      session_.clock().sleep(kPollInterval, session_.stop());
      continue;
    }
    send_round(*snapshot, watching || relistings++ < kMostRelistings);
    if (!watching && !relist_wanted_ && !resend_wanted_ && !was_unfinished(*snapshot)) break;
    sent = snapshot;
  }
  manifests_.for_each([&](store::Manifest& manifest, store::Index& /*index*/) {
    if (manifest.phase == WatchPhase::watching) manifest.phase = WatchPhase::last_round;
  });
  manifests_.save();
  discard_abandoned();
  warn_of_leftovers();
  return result();
}

void StoreSender::send_round(const Snapshot& snapshot, bool may_relist) {
  const Listing& listing = snapshot.listing;
  report_overview(listing);
  take_over_manifests(listing);
  relist_wanted_ = resend_wanted_ = false;
  vouched_by_.clear();
  for (checkpoint::Marker& marker : checkpoint::find_markers(listing.entries())) {
    vouched_by_.emplace(marker.entry, std::move(marker.vouches_for));
  }

  std::vector<EntryIndex> work;
  Tally to_do;
  for (EntryIndex index = 0; index < listing.size(); ++index) {
    // Entries without an object cost nothing to go over, and change without a new revision.
    const bool done = uploaded_.status_of(listing[index]).has_value();
    const bool was_pruned = done && manifests_.manifest_for(listing[index].path).find(listing[index].path) == nullptr;
    if (done && !was_pruned) update_row(manifests_.manifest_for(listing[index].path), listing[index]);
    if (was_pruned || (done && listing[index].kind == EntryKind::file)) continue;
    work.push_back(index);
    if (!done) to_do.add(listing[index]);
  }
  RoundProgress progress(session_.meter(), overview_->bytes - to_do.bytes, overview_->bytes);
  UploadPool pool(store_, options_, source_, snapshot, manifests_, uploaded_, progress);
  std::vector<Task> tasks = pool.plan(work, to_do.files);
  announce_files(listing, tasks);

  auto begin = tasks.begin();
  auto unrecorded = begin;
  for (const auto [end, is_recorded] : find_breaks(listing)) {
    const auto next = std::find_if(begin, tasks.end(), [last = end](const Task& task) { return task.index >= last; });
    const auto is_file = [&](const Task& task) { return listing[task.index].kind == EntryKind::file; };
    if (next == tasks.end() || std::none_of(unrecorded, next, is_file)) continue;
    send_batch(listing, pool, {std::exchange(begin, next), next}, may_relist);
    if (!is_recorded) continue;
    commit(snapshot);
    unrecorded = next;
  }
  send_batch(listing, pool, {begin, tasks.end()}, may_relist);
  commit(snapshot);
}

void StoreSender::report_overview(const Listing& listing) {
  const Tally tally = Tally::of(listing.entries());
  if (std::exchange(overview_, tally) == tally) return;
  const std::span<const Entry> entries = listing.entries();
  const std::string_view root = entries.empty() ? "" : root_name(entries.front().path);
  const bool one_root = !entries.empty() && std::all_of(entries.begin(), entries.end(), [&](const Entry& entry) {
    return root_name(entry.path) == root;
  });
  const store::Location& location = store_.location();
  const std::string name = one_root ? fs::join(location.name, root) : location.name;
  std::string command = "ptx receive " + shell_word(location.url_of(name));
  if (fs::name_of(name).starts_with('.')) command += " -o .";
  if (options_.seal) command += " --seal";
  if (!options_.billing_project.empty()) command += " --billing-project " + shell_word(options_.billing_project);
  session_.overview({.files = tally.files, .bytes = tally.bytes, .command = command});
}

void StoreSender::take_over_manifests(const Listing& listing) {
  manifests_.open(listing);
  const WatchPhase phase = listing.header().phase;
  const ListedPaths listed(listing);
  const Filter filter(options_.include, options_.exclude);
  leftovers_.clear();
  manifests_.for_each([&](store::Manifest& manifest, store::Index& /*index*/) {
    manifest.phase = phase == WatchPhase::single ? WatchPhase::single : WatchPhase::watching;
    for (const std::string& path :
         phase == WatchPhase::watching ? std::vector<std::string>() : find_abandoned(manifest, listed, options_)) {
      if (!manifest.seal) abandoned_.insert(manifest.layout.plain_name(path));
    }
    // A sealed file's name depends on its bytes, so what an earlier version left can only be found by its folder.
    const auto is_pending = [](const auto& named) { return named.second.pending; };
    const bool takes_all = options_.include.empty() && options_.exclude.empty() && !options_.latest && !options_.best &&
                           !options_.weights_only;
    if (manifest.seal && takes_all && std::any_of(manifest.records.begin(), manifest.records.end(), is_pending)) {
      abandoned_.insert(manifest.layout.data_folder() + '/');
    }
    if (options_.overwrite) {
      for (const std::string& path : forget_excluded(manifest, filter)) {
        session_.notice(Severity::warning, NoticeCode::upload_given_up,
                        cat(options_.dry_run ? "would give" : "giving", " up on ", quote(path),
                            ", which an earlier upload did not finish"));
      }
    }
    // What a watch does not list may yet settle.
    if (phase == WatchPhase::watching) return;
    for (std::string& path : retire_unlisted(manifest, listed, filter)) leftovers_.push_back(std::move(path));
  });
}

void StoreSender::announce_files(const Listing& listing, std::span<const Task> tasks) {
  bool any = false;
  for (const Task& task : tasks) {
    const Entry& entry = listing[task.index];
    if (!task.spares_record && announce(manifests_.manifest_for(entry.path), entry, task.may_write)) any = true;
  }
  if (any) manifests_.save();
}

/// Markers go up after their files, since trainers read a bucket without its manifest.
void StoreSender::send_batch(const Listing& listing, UploadPool& pool, std::span<Task> batch, bool may_relist) {
  while (!batch.empty()) {
    std::vector<bool> is_to_do(listing.size());
    for (const Task& task : batch) is_to_do[task.index] = true;
    const auto is_due = [&](const Task& task) {
      const auto marker = vouched_by_.find(task.index);
      return marker == vouched_by_.end() || std::none_of(marker->second.begin(), marker->second.end(),
                                                         [&](EntryIndex file) { return is_to_do[file]; });
    };
    const std::span<Task> due(batch.begin(), std::stable_partition(batch.begin(), batch.end(), is_due));
    for (Task& task : due) hold_back_if_early(listing, task);
    send_tasks(listing, pool, due, may_relist);
    batch = batch.subspan(due.size());
  }
}

void StoreSender::hold_back_if_early(const Listing& listing, Task& marker) const {
  const auto files = vouched_by_.find(marker.index);
  if (files == vouched_by_.end() || marker.outcome || !marker.may_write) return;
  for (const EntryIndex file : files->second) {
    const std::optional<FileStatus> status = uploaded_.status_of(listing[file]);
    if (listing[file].reason() == Reason::never_sent || (status && (is_held(*status) || status == FileStatus::missing)))
      continue;
    marker.outcome = {FileStatus::undelivered, checkpoint::explain_held_back(listing[file].path), relist_wanted_};
    return;
  }
}

void StoreSender::send_tasks(const Listing& listing, UploadPool& pool, std::span<Task> batch, bool may_relist) {
  // The lanes only read the manifests and uploaded_, which change once they are through.
  store::run_in_lanes(session_, session_.stop(), batch.size(), [&](std::size_t i, const Stop& stop) {
    pool.carry_out(batch[i], stop);
    Outcome& outcome = batch[i].outcome.value();
    outcome.relist = outcome.relist && may_relist && !options_.dry_run;
    report(listing[batch[i].index], outcome);
  });
  for (Task& task : batch) {
    const Entry& entry = listing[task.index];
    store::Manifest& manifest = manifests_.manifest_for(entry.path);
    Outcome& outcome = task.outcome.value();
    uploaded_.add(entry, outcome);
    if (outcome.kept) record_kept_version(manifest, entry.path, *outcome.kept);
    const bool is_of_checkpoint =
        is_in_checkpoint(manifest, entry.path) || (entry.save && entry.save->kind >= Save::Kind::numbered);
    if (outcome.created && is_of_checkpoint) guard_.note_created(entry.path);
    prune_is_due_ = prune_is_due_ || (is_of_checkpoint && outcome.content) ||
                    (!entry.target().empty() && outcome.status == FileStatus::delivered);
    relist_wanted_ = relist_wanted_ || outcome.relist;
    if (is_held(outcome.status) || (!outcome.relist && !task.spares_record))
      settle(manifest, entry, std::move(outcome));
  }
}

void StoreSender::report(const Entry& entry, const Outcome& outcome) {
  const std::optional<FileStatus> before = uploaded_.status_of(entry);
  const bool old_news = before && (before == outcome.status || outcome.status == FileStatus::identical);
  // A watch reports what it cannot offer as soon as it knows.
  if (options_.watch && entry.kind == EntryKind::skipped) return;
  if (outcome.relist || old_news || (entry.is_folder() && outcome.status != FileStatus::different)) return;
  session_.report(make_report(entry.path, entry.size, outcome.status, outcome.problem));
}

/// The source may delete what it is told is held, so the manifests come first, and then a fresh look at the objects.
void StoreSender::commit(const Snapshot& snapshot) {
  if (options_.dry_run) return;
  manifests_.save();
  Ranges doubtful;
  if (options_.watch && options_.watch->remove_sent) {
    for (const auto& [index, outcome] : guard_.recheck(snapshot.listing, uploaded_)) {
      report(snapshot.listing[index], outcome);
      uploaded_.add(snapshot.listing[index], outcome);
      resend_wanted_ = resend_wanted_ || outcome.relist;
    }
    doubtful = guard_.find_possible_aliases(snapshot, uploaded_);
  }
  source_.acknowledge(snapshot, uploaded_.receipt_for(snapshot.listing, doubtful));
  if (!options_.watch || options_.watch->prune == 0 || !std::exchange(prune_is_due_, false)) return;
  manifests_.for_each([&](store::Manifest& manifest, store::Index& index) {
    try {
      for (const Checkpoint& gone : prune_root(store_, index, manifest, options_.watch->prune)) {
        session_.notice(Severity::note, NoticeCode::pruned,
                        cat("pruned ", quote(gone.path), " (", format_size(gone.bytes), ") from the store"));
      }
    } catch (const store::Refusal& refusal) {
      session_.notice_once(Severity::warning, NoticeCode::not_pruned,
                           cat("--prune failed, and the watch goes on: ", refusal.what()));
    }
  });
}

bool StoreSender::was_unfinished(const Snapshot& snapshot) {
  return !options_.dry_run && source_.disowns(snapshot, uploaded_.receipt_for(snapshot.listing, {}), session_.stop());
}

void StoreSender::discard_abandoned() {
  if (options_.dry_run) return;
  const std::vector<std::string> names(abandoned_.begin(), abandoned_.end());
  store::run_in_lanes(session_, session_.stop(), names.size(),
                      [&](std::size_t i, const Stop& stop) { store_.discard_unfinished(names[i], stop); });
}

void StoreSender::warn_of_leftovers() {
  if (leftovers_.empty()) return;
  session_.notice(
      Severity::warning, NoticeCode::leftovers,
      cat("receivers will go on reporting what an earlier upload left unfinished: ", store::quote_some(leftovers_),
          ". Send that again, or give it up by sending with --overwrite and an --exclude that matches it"));
}

Result StoreSender::result() const {
  Result result = uploaded_.result();
  result.bytes_moved = session_.meter().moved();
  result.bytes_repaired = session_.meter().repaired();
  if (options_.dry_run) result.problems.clear();
  return result;
}

}  // namespace

Result send_to_store(SnapshotSource& source, store::ObjectStore& store, const SendOptions& options) {
  return StoreSender(source, store, options).run();
}

}  // namespace ptx::sender
