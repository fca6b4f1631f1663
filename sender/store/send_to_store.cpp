#include "sender/store/send_to_store.hpp"

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "common/checkpoint/markers.hpp"
#include "common/fs/mount.hpp"
#include "common/store/choose_seal.hpp"
#include "sender/store/nesting.hpp"
#include "sender/store/root_sender.hpp"

namespace ptx::sender {
namespace {

constexpr int kMostRelistings = 3;
constexpr int kMostResends = 3;
constexpr Duration kPollInterval = 200ms;

/// It is listed only so that a save that was restored can be known for the parent of the next.
bool is_undeclared(const Entry& entry) { return entry.save && entry.save->fault == Save::Fault::undeclared; }

class StoreSender {
 public:
  StoreSender(SnapshotSource& source, store::ObjectStore& store, const SendOptions& options, const store::Tag& seat)
      : source_(source), store_(store), options_(options), session_(store.session()), seat_(seat) {}

  Result run();

 private:
  /// Returns whether the send goes on.
  bool send_round(const Snapshot& snapshot, bool may_relist);
  [[nodiscard]] bool needs_another_round(const Snapshot& snapshot);
  void for_each_root(bool may_overlap, const std::function<void(const std::string&, const Stop&)>& work);
  void open_roots(const Listing& listing, bool is_first);
  void report_overview(const Listing& listing);
  void note_outcome(const Entry& entry, const Outcome& outcome);
  void acknowledge(const Snapshot& snapshot, const checkpoint::Table& table);
  [[nodiscard]] bool may_remove(const Snapshot& snapshot, const checkpoint::RankedSave& save);
  void finish(const RootSender::Task& round);

  SnapshotSource& source_;
  store::ObjectStore& store_;
  const SendOptions& options_;
  Session& session_;
  store::Tag seat_;

  UploadedFiles uploaded_;
  std::map<std::string, std::optional<RootSender>, std::less<>> roots_;
  std::set<std::string, std::less<>> folder_roots_;
  std::vector<std::string> order_;  ///< Of the roots, as they first appeared.
  std::optional<Tally> overview_;
  std::string folder_;                  ///< See Snapshot::copy_folder.
  std::map<std::string, int> resends_;  ///< By path.
  std::atomic<bool> relist_wanted_ = false;
  bool resend_wanted_ = false;  ///< Another round is due even if the source does not change.
  bool is_durable_ = true;
};

Result StoreSender::run() {
  if (const std::string doubt = options_.watch && options_.watch->remove_sent ? store_.doubt_about_durability() : "";
      !doubt.empty()) {
    session_.notice(Severity::warning, NoticeCode::not_durable, doubt);
    is_durable_ = false;
  }
  if (options_.seal) {
    session_.notice_once(
        Severity::note, NoticeCode::keep_code,
        "keep the code somewhere safe: without it nobody can read this upload, and it cannot be recovered");
  }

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
    if (!send_round(*snapshot, watching || relistings++ < kMostRelistings)) break;
    sent = snapshot;
  }
  Result result = uploaded_.result();
  result.bytes_moved = session_.meter().moved();
  result.bytes_repaired = session_.meter().repaired();
  if (options_.dry_run) result.problems.clear();
  for (FileReport& problem : result.problems) problem.path = fs::join(folder_, problem.path);
  return result;
}

/// Roots that are single files go side by side, and a folder has all the lanes to itself.
void StoreSender::for_each_root(bool may_overlap, const std::function<void(const std::string&, const Stop&)>& work) {
  for (auto next = order_.begin(); next != order_.end();) {
    const auto is_folder = [&](const std::string& name) { return folder_roots_.contains(name); };
    const auto end = may_overlap && !is_folder(*next) ? std::find_if(next, order_.end(), is_folder) : next + 1;
    store::run_in_lanes(session_, session_.stop(), end - next,
                        [&](std::size_t i, const Stop& stop) { work(next[static_cast<std::ptrdiff_t>(i)], stop); });
    next = end;
  }
}

void StoreSender::open_roots(const Listing& listing, bool is_first) {
  const std::string prefix = folder_.empty() ? store_.location().name : fs::join(store_.location().name, folder_);
  const auto open_root = [&](const std::string& name, const Stop& stop) {
    if (!roots_.at(name))
      roots_.at(name).emplace(store_, prefix, name, store::Writer{seat_, listing.header().run}, options_, uploaded_,
                              stop);
  };
  std::vector<store::RootNames> nested;
  const auto find_nested = [&](const Stop& /*lane*/) {
    if (is_first && !options_.seal) nested = find_nested_roots(store_, prefix, listing);
  };
  std::exception_ptr objection;  // It counts only if a root turns out to be plain.
  const auto look_around = [&](const Stop& /*lane*/) {
    try {
      if (is_first && !options_.seal && !roots_.empty()) store::refuse_plain_near_sealed(store_);
    } catch (const Error&) {
      objection = std::current_exception();
    }
  };
  store::side_by_side(session_, session_.stop(),
                      {[&](const Stop& /*lane*/) { for_each_root(true, open_root); }, look_around, find_nested});
  store_.await_greeting();
  for (const auto& [name, root] : roots_) refuse_taken_places(store_, root->root(), nested);
  const auto is_plain = [](const auto& named) { return !named.second->is_sealed(); };
  if (objection && std::any_of(roots_.begin(), roots_.end(), is_plain)) std::rethrow_exception(objection);
}

bool StoreSender::send_round(const Snapshot& snapshot, bool may_relist) {
  const Listing& listing = snapshot.listing;
  folder_ = snapshot.copy_folder.value_or("");
  if (!snapshot.copy_folder) report_overview(listing);
  overview_ = Tally::of(listing.entries());
  relist_wanted_ = resend_wanted_ = false;
  std::map<std::string_view, std::vector<EntryIndex>> entries;
  Tally to_do;
  const bool is_first = roots_.empty();
  for (EntryIndex index = 0; index < listing.size(); ++index) {
    const std::string_view name = root_name(listing[index].path);
    entries[name].push_back(index);
    if (roots_.try_emplace(std::string(name)).second) order_.emplace_back(name);
    if (name != listing[index].path) folder_roots_.emplace(name);
    if (is_undeclared(listing[index])) uploaded_.add(listing[index], {FileStatus::missing});
    if (!uploaded_.is_done(listing[index])) to_do.add(listing[index]);
  }
  open_roots(listing, is_first);

  const checkpoint::Table table = checkpoint::read_table(listing.entries());
  std::map<EntryIndex, std::vector<EntryIndex>> vouched_by;
  for (checkpoint::Marker& marker : checkpoint::find_markers(listing.entries()))
    vouched_by.emplace(marker.entry, std::move(marker.vouches_for));
  RoundProgress progress(session_.meter(), overview_->bytes - to_do.bytes, overview_->bytes);
  const auto on_done = [&](const Batch& batch) {
    for (const Parcel& parcel : batch.parcels) {
      for (const Outgoing& member : parcel.members) note_outcome(listing[member.index], member.outcome);
    }
    if (options_.watch) acknowledge(snapshot, table);
  };
  const RootSender::Task round{
      snapshot,   table,
      vouched_by, {listing.chunk_size(), progress, [&](EntryIndex index) { source_.will_send(snapshot, index); }},
      may_relist, on_done};
  for_each_root(true, [&](const std::string& name, const Stop& /*stop*/) {
    const auto found = entries.find(name);
    roots_.at(name)->begin_round(round, found == entries.end() ? std::span<const EntryIndex>() : found->second);
  });
  // A marker may wait for files that are roots of their own.
  const bool may_overlap = !options_.watch && vouched_by.empty();
  bool has_sent = false;
  for_each_root(may_overlap, [&](const std::string& name, const Stop& /*stop*/) {
    if (roots_.at(name)->send_round(round) && options_.watch) has_sent = true;
  });
  if (!has_sent) acknowledge(snapshot, table);

  if (needs_another_round(snapshot)) return true;
  finish(round);
  return false;
}

bool StoreSender::needs_another_round(const Snapshot& snapshot) {
  if (relist_wanted_ || resend_wanted_) return true;
  if (options_.dry_run) return false;
  return snapshot.listing.header().phase == WatchPhase::watching ||
         source_.disowns(snapshot, uploaded_.receipt_for(snapshot.listing, {}), session_.stop());
}

void StoreSender::report_overview(const Listing& listing) {
  const Tally tally = Tally::of(listing.entries());
  if (overview_ == tally) return;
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

void StoreSender::note_outcome(const Entry& entry, const Outcome& outcome) {
  const std::optional<FileStatus> before = uploaded_.status_of(entry);
  uploaded_.add(entry, outcome);
  if (outcome.relist) relist_wanted_ = true;
  const bool old_news = before && (before == outcome.status || outcome.status == FileStatus::identical);
  // A watch reports what it cannot offer as soon as it knows.
  if (options_.watch && entry.kind == EntryKind::skipped) return;
  if (outcome.relist || old_news || (entry.is_folder() && outcome.status != FileStatus::different)) return;
  session_.report(make_report(fs::join(folder_, entry.path), entry.size, outcome.status, outcome.problem));
}

/// The source may delete what it is told is held, so the store is asked about that once more.
void StoreSender::acknowledge(const Snapshot& snapshot, const checkpoint::Table& table) {
  if (options_.dry_run) return;
  std::vector<bool> doubtful(snapshot.listing.size());
  for (const checkpoint::Run& run :
       options_.watch&& options_.watch->remove_sent ? std::span(table.runs) : std::span<checkpoint::Run>()) {
    for (const checkpoint::RankedSave& save : run.saves) {
      const auto is_stored = [&](EntryIndex index) {
        return is_held(uploaded_.status_of(snapshot.listing[index]).value_or(FileStatus::missing));
      };
      if (!save.row->is_deletable || !std::all_of(save.members.begin(), save.members.end(), is_stored) ||
          may_remove(snapshot, save))
        continue;
      for (const EntryIndex index : save.members) doubtful[index] = true;
    }
  }
  source_.acknowledge(snapshot, uploaded_.receipt_for(snapshot.listing, doubtful));
}

bool StoreSender::may_remove(const Snapshot& snapshot, const checkpoint::RankedSave& save) {
  if (!is_durable_) return false;
  const std::string_view name = root_name(save.summary.path);
  RootSender& root = *roots_.find(name)->second;
  if (root.awaits_other_parts(*save.row)) return false;
  const std::vector<EntryIndex> lost = root.find_lost(snapshot.listing, save.members);
  if (!lost.empty()) {
    const Problem problem{Reason::object_changed, "an object of its save was replaced or deleted after the upload"};
    session_.notice(Severity::warning, NoticeCode::object_changed,
                    cat(quote(save.summary.path), " is not confirmed any more: ", problem.text));
    const bool may_resend = ++resends_[save.summary.path] <= kMostResends;
    resend_wanted_ = resend_wanted_ || may_resend;
    for (const EntryIndex index : lost)
      note_outcome(snapshot.listing[index], {FileStatus::undelivered, problem, may_resend});
    return false;
  }
  const auto is_mounted = [&](EntryIndex index) {
    return snapshot.files[index] && fs::may_be_remote(snapshot.files[index]->disk_path());
  };
  if (root.is_separate() || std::none_of(save.members.begin(), save.members.end(), is_mounted)) return true;
  session_.notice_once(
      Severity::warning, NoticeCode::not_removed,
      cat("--remove-sent waits: ", quote(name), " is on a mount and the bucket had its checkpoints already, so it ",
          "may be that very bucket. Removal starts once a new checkpoint has had to be uploaded"));
  return false;
}

void StoreSender::finish(const RootSender::Task& round) {
  for (const Entry& entry : round.snapshot.listing.entries()) {
    if (!is_undeclared(entry) || entry.save->seen_at == 0) continue;
    session_.notice_once(Severity::warning, NoticeCode::checkpoint_unfinished,
                         cat("not sent: ", quote(entry.save->path()), " was not declared, and may be only a part"));
  }
  std::mutex mutex;
  std::vector<std::string> unfinished;
  for_each_root(true, [&](const std::string& name, const Stop& /*stop*/) {
    const std::vector<std::string> paths = roots_.at(name)->finish(round);
    const std::lock_guard lock(mutex);
    unfinished.insert(unfinished.end(), paths.begin(), paths.end());
  });
  if (unfinished.empty()) return;
  session_.notice(Severity::warning, NoticeCode::leftovers,
                  cat("another upload has not finished ", store::quote_some(unfinished),
                      ". Send that again, or give it up with --overwrite and --exclude"));
}

}  // namespace

Result send_to_store(SnapshotSource& source, store::ObjectStore& store, const SendOptions& options,
                     const store::Tag& seat) {
  return StoreSender(source, store, options, seat).run();
}

}  // namespace ptx::sender
