#include "receiver/publish/publisher.hpp"

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "common/checkpoint/table.hpp"
#include "common/fs/path.hpp"
#include "receiver/inventory/staging.hpp"
#include "receiver/publish/folders.hpp"

namespace ptx::receiver {
namespace {

constexpr unsigned kMostLinksNamed = 10;
const Problem kNameTaken{
    Reason::name_clash,
    "something else took its name, or this disk does not tell it from another name in the transfer"};

}  // namespace

Publisher::Publisher(const Job& job, Outcomes& outcomes, Inventory& inventory, Ledger* ledger)
    : job_(job), outcomes_(outcomes), inventory_(inventory), ledger_(ledger), links_(job.listing) {
  if (!job.writes() || job.destination.root() == nullptr) return;
  committer_.emplace(*job.destination.root(), job.session);
  markers_ = checkpoint::find_markers(job.listing.entries());
  form_groups();
}

void Publisher::form_groups() {
  const auto join = [this](Group& group, EntryIndex entry) {
    if (group_of_.emplace(entry, &group).second) group.members.push_back(entry);
  };
  for (EntryIndex entry = 0; entry < job_.listing.size(); ++entry) {
    if (job_.listing[entry].kind != EntryKind::checkpoint || group_of_.contains(entry)) continue;
    Group& group = groups_.emplace_back();
    for_each_index({job_.listing.subtree_of(entry)}, [&](EntryIndex member) { join(group, member); });
  }
  // A marker that is here already would vouch for a mixture of two saves, if their files changed one by one.
  for (std::size_t i = markers_.size(); i-- > 0;) {
    const checkpoint::Marker& marker = markers_[i];
    if (!marker.is_pointer && inventory_[marker.entry].existing && !group_of_.contains(marker.entry)) {
      const auto shared = group_of_.find(marker.vouches_for.front());
      Group& group = shared != group_of_.end() ? *shared->second : groups_.emplace_back();
      for (const EntryIndex member : marker.vouches_for) join(group, member);
      join(group, marker.entry);
    }
    vouched_by_.emplace(marker.entry, marker.vouches_for);
  }
  // So would a trainer that has no marker.
  for (const checkpoint::Run& run : checkpoint::read_table(job_.listing.entries()).runs) {
    for (const checkpoint::RankedSave& save : run.saves) {
      const auto is_at_stake = [&](EntryIndex entry) { return !group_of_.contains(entry) && seems_outdated(entry); };
      if (!save.is_checkpoint() || std::none_of(save.members.begin(), save.members.end(), is_at_stake)) continue;
      Group& group = groups_.emplace_back();
      for (const EntryIndex member : save.members) join(group, member);
    }
  }
}

bool Publisher::seems_outdated(EntryIndex entry) const {
  const Target& target = inventory_[entry];
  const Entry& listed = job_.listing[entry];
  return target.has_file() && (target.existing->size != listed.size || target.existing->mtime_ns != listed.mtime_ns);
}

void Publisher::submit(const Ready& item) {
  const std::lock_guard lock(mutex_);
  items_.push_back(item);
  if (!item.in_place && job_.destination.downloads_elsewhere()) bytes_awaiting_copy_ += job_.listing[item.entry].size;
  if (items_.size() == 1) submitted_.notify_one();
}

std::vector<Publisher::Ready> Publisher::take_items(const Stop& stop) {
  std::unique_lock lock(mutex_);
  // Other threads settle entries too, and do not wake this one.
  submitted_.wait_for(lock, 20ms, [this] { return !items_.empty(); });
  stop.check();
  bytes_awaiting_copy_ = 0;
  return std::exchange(items_, {});
}

void Publisher::run(const Stop& stop) {
  while (!outcomes_.all_settled()) {
    std::vector<Ready> loose;
    for (const Ready& item : take_items(stop)) {
      if (const auto group = group_of_.find(item.entry); group != group_of_.end()) {
        group->second->ready.push_back(item);
      } else {
        (vouched_by_.contains(item.entry) && !item.in_place ? waiting_markers_ : loose).push_back(item);
      }
    }
    publish(std::move(loose));
    for (Group& group : groups_) publish_if_complete(group);
    publish_markers();
  }
}

std::optional<EntryIndex> Publisher::find_failure(std::span<const EntryIndex> entries, bool counts_skipped) const {
  const auto failed = std::find_if(entries.begin(), entries.end(), [&](EntryIndex index) {
    const Entry& entry = job_.listing[index];
    // A link holds no data, and some disks can store none.
    if (entry.kind == EntryKind::link && outcomes_.outcome(index) == FileOutcome::unwritable) return false;
    const bool counts = entry.kind != EntryKind::skipped || (counts_skipped && entry.lacks_data());
    return counts && outcomes_.outcome(index) >= FileOutcome::different;
  });
  return failed == entries.end() ? std::nullopt : std::optional(*failed);
}

void Publisher::hold_back(EntryIndex entry, EntryIndex failed) {
  outcomes_.settle(entry, outcomes_.outcome(failed), checkpoint::explain_held_back(job_.listing[failed].path));
}

/// Settles a marker whose files have failed.
bool Publisher::may_follow(const Ready& marker) {
  const std::optional<EntryIndex> failed =
      marker.in_place ? std::nullopt : find_failure(vouched_by_.at(marker.entry), true);
  if (failed) hold_back(marker.entry, *failed);
  return !failed;
}

void Publisher::publish_if_complete(Group& group) {
  std::erase_if(group.ready, [&](const Ready& item) { return !outcomes_.is_pending(item.entry); });
  if (group.ready.empty()) return;
  const auto is_pending = [&](EntryIndex member) { return outcomes_.is_pending(member); };
  if (std::count_if(group.members.begin(), group.members.end(), is_pending) != std::ssize(group.ready)) return;

  std::vector<Ready> items = std::exchange(group.ready, {});
  const EntryIndex top = group.members.front();
  const bool is_new = job_.listing[top].kind == EntryKind::checkpoint && is_pending(top) && !inventory_[top].existing;
  // What the source never offered does not keep a new folder away, since that can go without its marker.
  const std::optional<EntryIndex> failed = find_failure(group.members, !is_new);
  for (const Ready& item : items) {
    if (failed && !item.in_place) hold_back(item.entry, *failed);
  }
  // An object store cannot rename a folder at once. There it is enough that the marker comes last.
  is_new && !failed && !job_.destination.downloads_elsewhere() ? publish_staged(std::move(items), top)
                                                               : publish(std::move(items));
}

void Publisher::publish_markers() {
  const auto is_waiting = [&](const Ready& marker) {
    const std::span<const EntryIndex> files = vouched_by_.at(marker.entry);
    return std::any_of(files.rbegin(), files.rend(), [&](EntryIndex file) { return outcomes_.is_pending(file); });
  };
  const auto due = std::partition(waiting_markers_.begin(), waiting_markers_.end(), is_waiting);
  std::vector<Ready> markers(due, waiting_markers_.end());
  waiting_markers_.erase(due, waiting_markers_.end());
  publish(std::move(markers));
}

std::string Publisher::finished_name(EntryIndex entry) const {
  const Entry& listed = job_.listing[entry];
  if (listed.kind == EntryKind::link) return job_.destination.private_name(listed.path, "link");
  const WholeFileCheck* check = job_.source.whole_file_check(entry);
  return job_.destination.private_name(listed.path, check != nullptr && check->is_packed() ? "unpacked" : "data");
}

void Publisher::prepare(const Ready& item) {
  const Entry& entry = job_.listing[item.entry];
  const Destination& destination = job_.destination;
  if (item.in_place) {
    if (entry.kind == EntryKind::file) prepare_kept_file(item.entry);
  } else if (entry.kind == EntryKind::link) {
    prepare_link(item.entry);
  } else if (entry.kind == EntryKind::file) {
    const Target& target = inventory_[item.entry];
    const std::string name = finished_name(item.entry);
    fs::File file = destination.open_partial(name, entry.size == 0 ? fs::Access::write_or_create : fs::Access::write);
    if (target.partial_bytes > entry.size && name == destination.private_name(entry.path)) file.truncate(entry.size);
    file = destination.take_in(name, std::move(file));
    destination.set_attributes(file, entry.mode, entry.mtime_ns);
    committer_->sync(file);
    file.close();
  }
}

void Publisher::prepare_kept_file(EntryIndex entry) {
  const Entry& listed = job_.listing[entry];
  Target& target = inventory_[entry];
  const fs::Status& found = *target.existing;
  // A file with more names than one is also someone else's.
  const bool takes_attributes = job_.session.options().overwrite && found.links <= 1 &&
                                (found.mode != listed.mode || found.mtime_ns != listed.mtime_ns);
  if (!takes_attributes && committer_->shares_sync()) return;
  const std::optional<fs::File> file = fs::Confined(*job_.destination.root()).find_file(listed.path);
  if (!file) return;
  if (takes_attributes && file->status().unchanged_since(found)) {
    job_.destination.set_attributes(*file, listed.mode, listed.mtime_ns);
    target.published = SizeAndTime::of(file->status());
  }
  // A run that was stopped, or another program, may have left it in memory only.
  committer_->sync(*file);
}

void Publisher::prepare_link(EntryIndex entry) {
  const Entry& listed = job_.listing[entry];
  const Destination& destination = job_.destination;
  destination.discard(finished_name(entry));
  try {
    if (destination.partials().make_link(finished_name(entry), links_.of(listed), listed.mtime_ns)) return;
    destination.warn_of_plain_disk();
    job_.session.notice_once(++links_omitted_ <= kMostLinksNamed ? Severity::note : Severity::detail,
                             NoticeCode::link_left_out,
                             cat("left out ", quote(listed.path), ", a link to ", quote(listed.target())));
    outcomes_.settle(entry, FileOutcome::omitted);
  } catch (const fs::SystemError& error) {
    // If the whole disk is in trouble, the files will say so.
    outcomes_.settle(entry, FileOutcome::unwritable, explain_refusal(error.number()));
  }
}

/// Also sorts them by entry.
void Publisher::make_durable(std::vector<Ready>& items) {
  std::sort(items.begin(), items.end(), [](const Ready& a, const Ready& b) { return a.entry < b.entry; });
  committer_->begin(items.size());
  for (const Ready& item : items) {
    job_.session.stop().check();
    if (outcomes_.is_pending(item.entry)) outcomes_.guard(item.entry, [&] { prepare(item); });
  }
  std::erase_if(items, [&](const Ready& item) { return !outcomes_.is_pending(item.entry); });
  committer_->sync_data();

  if (ledger_ == nullptr) return;
  std::vector<Hash> marks;
  for (const Ready& item : items) {
    if (job_.listing[item.entry].is_folder()) continue;
    marks.insert(marks.end(), {item.mark, Ledger::mark_of_run(item.mark, job_.listing.header().run)});
  }
  ledger_->add(marks);
}

FileOutcome Publisher::place(const Ready& item, const std::string& path) {
  const Entry& entry = job_.listing[item.entry];
  const Destination& destination = job_.destination;
  if (entry.is_folder()) {
    if (!make_folder(destination, committer_->tree(), path, entry)) return FileOutcome::different;
    committer_->note_name(path);
    return FileOutcome::delivered;
  }
  Target& target = inventory_[item.entry];
  if (item.in_place) {
    committer_->note_name(path);
    if (target.partial_in_use) destination.discard(Destination::partial_name(entry.path));
    return FileOutcome::identical;
  }

  const std::string source = finished_name(item.entry);
  const std::string download = entry.size != 0 ? destination.private_name(entry.path) : "";
  if (!committer_->move(destination.partials(), source, path, target.existing, item.replacement)) {
    // The download stays, for a run with --overwrite.
    if (source != download) destination.discard(source);
    return FileOutcome::different;
  }
  // A packed download has served its purpose.
  if (!download.empty() && download != source) destination.discard(download);
  if (destination.downloads_elsewhere()) destination.downloads().remove(source);
  target.published = SizeAndTime::of(committer_->tree().status(path));
  return FileOutcome::delivered;
}

void Publisher::place_and_settle(std::span<const Ready> items) {
  std::vector<std::pair<EntryIndex, FileOutcome>> placed;
  for (const Ready& item : items) {
    job_.session.stop().check();
    outcomes_.guard(item.entry, [&] { placed.emplace_back(item.entry, place(item, job_.listing[item.entry].path)); });
  }
  committer_->sync_names();
  for (const auto& [entry, outcome] : placed) {
    outcomes_.settle(entry, outcome, outcome == FileOutcome::different ? kNameTaken : Problem());
  }
}

/// Takes an old marker off its name. One that is right already waits as a finished file.
void Publisher::withdraw(Ready& marker) {
  const Target& target = inventory_[marker.entry];
  const std::string& path = job_.listing[marker.entry].path;
  if (!target.has_file()) return;
  if (!std::exchange(marker.in_place, false)) {
    std::ignore = committer_->vacate(path, *target.existing, marker.replacement);  // Placing it meets the same refusal.
    return;
  }
  committer_->tree()
      .open(fs::parent_of(path))
      .rename(fs::name_of(path), job_.destination.partials(), finished_name(marker.entry), fs::IfPresent::replace);
  committer_->note_name(path);
}

/// From each save's folder whose model or state is being replaced.
void Publisher::set_aside_strays(std::span<const Ready> items) {
  std::set<std::string_view> folders;
  for (const Ready& item : items) {
    const Entry& entry = job_.listing[item.entry];
    if (!item.in_place && inventory_[item.entry].has_file() && entry.role != Role::other && entry.is_in_save_folder() &&
        entry.save->kind >= Save::Kind::rolling)
      folders.insert(fs::parent_of(entry.path));
  }
  if (folders.empty()) return;
  std::set<std::string_view> listed;
  for (const Entry& entry : job_.listing.entries()) {
    if (folders.contains(fs::parent_of(entry.path))) listed.insert(entry.path);
  }
  const auto is_unlisted = [&](const std::string& path, const fs::Status& /*status*/) {
    return !listed.contains(path);
  };
  for (const std::string_view folder : folders) committer_->set_aside_strays(folder, is_unlisted);
}

void Publisher::publish(std::vector<Ready> items) {
  if (items.empty()) return;
  make_durable(items);
  std::vector<EntryIndex> batch(items.size());
  std::transform(items.begin(), items.end(), batch.begin(), std::mem_fn(&Ready::entry));
  const auto item_of = [&](EntryIndex entry) -> Ready& {
    return *std::partition_point(items.begin(), items.end(), [&](const Ready& item) { return item.entry < entry; });
  };
  const checkpoint::Naming naming = checkpoint::plan_naming(markers_, std::move(batch), [&](EntryIndex entry) {
    using enum checkpoint::Change;
    if (item_of(entry).in_place) return none;
    return inventory_[entry].existing ? replaced : added;
  });
  const std::vector<Ready> as_submitted = items;
  for (const EntryIndex marker : naming.withdrawn) outcomes_.guard(marker, [&] { withdraw(item_of(marker)); });
  set_aside_strays(as_submitted);
  committer_->sync_names();
  std::vector<Ready> together;
  for (const EntryIndex entry : naming.order) {
    const bool is_marker = vouched_by_.contains(entry);
    if (is_marker) place_and_settle(std::exchange(together, {}));
    if (!is_marker || (outcomes_.is_pending(entry) && may_follow(item_of(entry)))) together.push_back(item_of(entry));
  }
  place_and_settle(together);
}

void Publisher::publish_staged(std::vector<Ready> items, EntryIndex checkpoint) {
  const Entry& top = job_.listing[checkpoint];
  std::erase_if(items, [&](const Ready& item) { return vouched_by_.contains(item.entry) && !may_follow(item); });
  const std::vector<Ready> all = items;
  make_durable(items);
  bool whole = true;
  for (const Ready& item : items) {
    job_.session.stop().check();
    outcomes_.guard(item.entry, [&] {
      if (place(item, staged_path(top, job_.listing[item.entry])) != FileOutcome::delivered) whole = false;
    });
  }
  committer_->sync_names();
  whole = whole && std::none_of(all.begin(), all.end(), [&](const Ready& item) {
            return outcomes_.outcome(item.entry) == FileOutcome::unwritable &&
                   job_.listing[item.entry].kind != EntryKind::link;
          });
  bool renamed = false;
  outcomes_.guard(checkpoint, [&] {
    renamed = whole && committer_->move(job_.destination.partials(), staging_name(top), top.path, std::nullopt);
  });
  committer_->sync_names();
  for (const Ready& item : all) {
    renamed ? outcomes_.settle(item.entry, FileOutcome::delivered)
            : outcomes_.settle(item.entry, FileOutcome::unwritable,
                               {Reason::held_back, "its checkpoint cannot be placed whole"});
  }
}

}  // namespace ptx::receiver
