#include "receiver/publisher.hpp"

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "receiver/disk/folders.hpp"
#include "receiver/disk/staging.hpp"

namespace ptx::receiver {
namespace {

constexpr std::string_view kNameTaken =
    "something else took its name, or this disk does not tell it from another name in the transfer";

}  // namespace

Publisher::Publisher(const Job& job, Outcomes& outcomes, Inventory& inventory, Ledger* ledger)
    : job_(job), outcomes_(outcomes), inventory_(inventory), ledger_(ledger) {
  for (EntryIndex entry = 0; entry < job.listing.size();) {
    const bool whole = job.listing[entry].kind == EntryKind::checkpoint;
    const Range members = whole ? job.listing.subtree_of(entry) : Range{entry, entry + 1};
    if (whole) checkpoints_[entry].members = members;
    entry = members.end;
  }
}

void Publisher::submit(const Item& item) {
  const std::lock_guard lock(mutex_);
  items_.push_back(item);
  if (items_.size() == 1) submitted_.notify_one();
}

std::vector<Publisher::Item> Publisher::take_items(const Stop& stop) {
  std::unique_lock lock(mutex_);
  // Other threads settle entries too, and do not wake this one.
  submitted_.wait_for(lock, 20ms, [this] { return !items_.empty(); });
  stop.check();
  return std::exchange(items_, {});
}

void Publisher::run(const Stop& stop) {
  while (!outcomes_.all_settled()) {
    std::vector<Item> loose;
    for (const Item& item : take_items(stop)) {
      Checkpoint* checkpoint = checkpoint_of(item.entry);
      (checkpoint != nullptr ? checkpoint->ready : loose).push_back(item);
    }
    publish(std::move(loose), std::nullopt);
    for (auto& [entry, checkpoint] : checkpoints_) publish_if_complete(checkpoint);
  }
}

Publisher::Checkpoint* Publisher::checkpoint_of(EntryIndex entry) {
  const auto after = checkpoints_.upper_bound(entry);
  if (after == checkpoints_.begin()) return nullptr;
  Checkpoint& checkpoint = std::prev(after)->second;
  return entry < checkpoint.members.end ? &checkpoint : nullptr;
}

void Publisher::publish_if_complete(Checkpoint& checkpoint) {
  std::erase_if(checkpoint.ready, [&](const Item& item) { return !outcomes_.is_pending(item.entry); });
  if (checkpoint.ready.empty()) return;
  std::size_t pending = 0;
  std::optional<EntryIndex> failed;
  for_each_index({checkpoint.members}, [&](EntryIndex member) {
    const FileOutcome outcome = outcomes_.outcome(member);
    const bool never_offered = job_.listing[member].kind == EntryKind::skipped;
    if (outcome == FileOutcome::pending) ++pending;
    if (outcome >= FileOutcome::different && !never_offered) failed = member;
  });
  if (pending != checkpoint.ready.size()) return;

  std::vector<Item> items = std::exchange(checkpoint.ready, {});
  if (failed) {
    const std::string reason =
        cat("it is held back with its checkpoint, for want of ", quote(job_.listing[*failed].path));
    for (const Item& item : items) {
      if (!item.in_place) outcomes_.settle(item.entry, outcomes_.outcome(*failed), reason);
    }
  }
  const EntryIndex top = checkpoint.members.begin;
  const bool is_new = !failed && outcomes_.is_pending(top) && !inventory_[top].existing;
  publish(std::move(items), is_new ? std::optional(top) : std::nullopt);
}

std::string Publisher::finished_name(EntryIndex entry) const {
  const Entry& listed = job_.listing[entry];
  if (listed.kind == EntryKind::link) return job_.destination.sealed_name(listed.path, "link");
  const WholeFileCheck* check = job_.source.whole_file_check(entry);
  return job_.destination.sealed_name(listed.path, check != nullptr && check->is_packed() ? "unpacked" : "data");
}

void Publisher::prepare(const Item& item, bool sync) {
  const Entry& entry = job_.listing[item.entry];
  const Destination& destination = job_.destination;
  if (item.in_place) {
    if (entry.kind == EntryKind::file) prepare_kept_file(item.entry, sync);
  } else if (entry.kind == EntryKind::link) {
    prepare_link(item.entry);
  } else if (entry.kind == EntryKind::file) {
    const Target& target = inventory_[item.entry];
    const std::string name = finished_name(item.entry);
    fs::File file = destination.open_partial(name, entry.size == 0 ? fs::Access::write_or_create : fs::Access::write);
    if (target.partial_bytes > entry.size && name == destination.sealed_name(entry.path)) file.truncate(entry.size);
    destination.set_attributes(file, entry.mode, entry.mtime_ns);
    if (sync) file.sync();
    file.close();
  }
}

void Publisher::prepare_kept_file(EntryIndex entry, bool sync) {
  const Entry& listed = job_.listing[entry];
  Target& target = inventory_[entry];
  const fs::Status& found = *target.existing;
  // A file with more names than one is also someone else's.
  const bool takes_attributes = job_.session.options().overwrite && found.links <= 1 &&
                                (found.mode != listed.mode || found.mtime_ns != listed.mtime_ns);
  if (!takes_attributes && !sync) return;
  const std::optional<fs::File> file = fs::Confined(*job_.destination.root()).find_file(listed.path);
  if (!file) return;
  if (takes_attributes && file->status().unchanged_since(found)) {
    job_.destination.set_attributes(*file, listed.mode, listed.mtime_ns);
    target.published = Stamp::of(file->status());
  }
  // A run that was stopped, or another program, may have left it in memory only.
  if (sync) file->sync();
}

void Publisher::prepare_link(EntryIndex entry) {
  const Entry& listed = job_.listing[entry];
  const Destination& destination = job_.destination;
  destination.discard(finished_name(entry));
  try {
    if (destination.partials().make_link(finished_name(entry), listed.detail, listed.mtime_ns)) return;
    destination.warn_of_plain_disk();
    outcomes_.settle(entry, FileOutcome::omitted);
  } catch (const fs::SystemError& error) {
    // If the whole disk is in trouble, the files will say so.
    outcomes_.settle(entry, FileOutcome::unwritable, explain_refusal(error.code()));
  }
}

void Publisher::make_durable(std::vector<Item>& items) {
  const auto prepare_all = [&](bool sync) {
    for (const Item& item : items) {
      job_.session.stop().check();
      if (outcomes_.is_pending(item.entry)) outcomes_.guard(item.entry, [&] { prepare(item, sync); });
    }
    std::erase_if(items, [&](const Item& item) { return !outcomes_.is_pending(item.entry); });
  };
  const fs::Directory& root = *job_.destination.root();
  const bool at_once = items.size() >= fs::kManyToSync && whole_disk_sync_works_;
  prepare_all(!at_once);
  if (at_once && !root.sync_whole_disk()) {
    whole_disk_sync_works_ = false;
    prepare_all(true);
  }
  root.flush_disk();

  if (ledger_ == nullptr) return;
  std::vector<Hash> marks;
  for (const Item& item : items) {
    if (!job_.listing[item.entry].is_folder()) marks.push_back(item.mark);
  }
  ledger_->add(marks);
}

FileOutcome Publisher::place(const Item& item, fs::Confined& tree, const std::string& path) {
  const Entry& entry = job_.listing[item.entry];
  if (entry.is_folder())
    return make_folder(job_.destination, tree, path, entry) ? FileOutcome::delivered : FileOutcome::different;
  Target& target = inventory_[item.entry];
  if (item.in_place) {
    if (target.partial_in_use) job_.destination.discard(Destination::partial_name(entry.path));
    return FileOutcome::identical;
  }

  const fs::Directory& folder = tree.create(fs::parent_of(path));
  const std::string_view name = fs::name_of(path);
  // Leave to replace was given for the file that was there at the start, and not for one edited since.
  const std::optional<fs::Status> now = target.existing ? folder.status(name) : std::nullopt;
  if (now && !now->unchanged_since(*target.existing)) return FileOutcome::different;
  const fs::IfPresent if_present = now ? fs::IfPresent::replace : fs::IfPresent::refuse;
  const std::string source = finished_name(item.entry);
  const std::string download = entry.size != 0 ? job_.destination.sealed_name(entry.path) : "";
  if (!job_.destination.partials().rename(source, folder, name, if_present)) {
    // The download stays, for a run with --overwrite.
    if (source != download) job_.destination.discard(source);
    return FileOutcome::different;
  }
  // A packed download has served its purpose.
  if (!download.empty() && download != source) job_.destination.discard(download);
  target.published = Stamp::of(folder.status(name));
  return FileOutcome::delivered;
}

/// Gives a staged checkpoint its name. Returns false if it could not.
bool Publisher::unstage(EntryIndex checkpoint) {
  const Entry& entry = job_.listing[checkpoint];
  bool renamed = false;
  outcomes_.guard(checkpoint, [&] {
    fs::Confined tree(*job_.destination.root());
    renamed = job_.destination.partials().rename(staging_name(entry), tree.create(fs::parent_of(entry.path)),
                                                 fs::name_of(entry.path), fs::IfPresent::refuse);
  });
  return renamed;
}

void Publisher::publish(std::vector<Item> items, std::optional<EntryIndex> staged_checkpoint) {
  if (items.empty()) return;
  std::sort(items.begin(), items.end(), [](const Item& a, const Item& b) { return a.entry < b.entry; });
  const std::vector<Item> all = staged_checkpoint ? items : std::vector<Item>();
  make_durable(items);

  const fs::Directory& root = staged_checkpoint ? job_.destination.partials() : *job_.destination.root();
  fs::Confined tree(root);
  std::set<std::string> touched;
  std::vector<std::pair<EntryIndex, FileOutcome>> placed;
  for (const Item& item : items) {
    job_.session.stop().check();
    const Entry& entry = job_.listing[item.entry];
    const std::string path = staged_checkpoint ? staged_path(job_.listing[*staged_checkpoint], entry) : entry.path;
    outcomes_.guard(item.entry, [&] {
      placed.emplace_back(item.entry, place(item, tree, path));
      touched.emplace(fs::parent_of(path));
    });
  }
  sync_folders(root, std::move(touched));

  if (staged_checkpoint) {
    const auto refused = [&](const Item& item) {
      return outcomes_.outcome(item.entry) == FileOutcome::unwritable &&
             job_.listing[item.entry].kind != EntryKind::link;
    };
    const auto clashed = [](const auto& entry_and_outcome) {
      return entry_and_outcome.second == FileOutcome::different;
    };
    if (std::any_of(all.begin(), all.end(), refused) || std::any_of(placed.begin(), placed.end(), clashed) ||
        !unstage(*staged_checkpoint)) {
      for (const Item& item : all)
        outcomes_.settle(item.entry, FileOutcome::unwritable, "its checkpoint cannot be placed whole");
      return;
    }
    sync_folders(*job_.destination.root(), {std::string(fs::parent_of(job_.listing[*staged_checkpoint].path))});
  }
  for (const auto& [entry, outcome] : placed) {
    outcomes_.settle(entry, outcome, std::string(outcome == FileOutcome::different ? kNameTaken : ""));
  }
}

}  // namespace ptx::receiver
