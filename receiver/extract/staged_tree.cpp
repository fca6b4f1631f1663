#include "receiver/extract/staged_tree.hpp"

#include <cerrno>
#include <map>
#include <set>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "receiver/disk/folders.hpp"

namespace ptx::receiver {
namespace {

constexpr EntryIndex kMostSyncedSingly = 32;
constexpr std::string_view kNoFolder = "a file or link is where a folder must go; move it away";

bool is_problem(FileStatus status) { return status != FileStatus::delivered && status != FileStatus::identical; }

}  // namespace

StagedTree::StagedTree(const Listing& listing, std::string_view archive_path, const Destination& destination,
                       Session& session)
    : listing_(listing),
      archive_path_(archive_path),
      destination_(destination),
      session_(session),
      scratch_(destination, archive_path, "tree"),
      stage_(scratch_.folder()),
      tree_(*destination.root()),
      aliases_(*destination.root()),
      syncs_whole_disk_(listing.size() > kMostSyncedSingly && scratch_.folder().sync_whole_disk()),
      places_(listing.size()),
      outcomes_(listing.size()) {}

void StagedTree::guarded(EntryIndex index, const std::function<void()>& work) {
  session_.stop().check();
  session_.meter().note_progress();
  try {
    work();
  } catch (const fs::SystemError& error) {
    if (error.is_disk_trouble()) throw;
    outcomes_[index] = error.is_absence() ? Outcome{FileStatus::different, std::string(kNoFolder)}
                                          : Outcome{FileStatus::undelivered, "it cannot be written: " + error.reason()};
  }
}

bool StagedTree::is_in_the_way(EntryIndex index) {
  const std::string& path = listing_[index].path;
  places_[index] = Place::at(path, tree_, aliases_, session_.options());
  if (stage_.create(fs::parent_of(path)).status(fs::name_of(path))) {
    outcomes_[index] = {FileStatus::undelivered, "this disk cannot tell its name from another in the archive"};
  } else if (path == archive_path_) {
    outcomes_[index] = {FileStatus::different, "the archive itself has this name"};
  }
  return outcomes_[index].status != FileStatus::delivered;
}

void StagedTree::stage_file(EntryIndex index, std::uint64_t disk_bytes,
                            const std::function<void(IncomingFile&)>& fill) {
  guarded(index, [&] {
    if (is_in_the_way(index)) return;
    const Entry& entry = listing_[index];
    const std::string_view folder = fs::parent_of(entry.path);
    const std::string_view name = fs::name_of(entry.path);
    // Made even if it stays empty, to hold the name.
    fs::File file = stage_.open(folder).open_file(name, fs::Access::write_or_create);
    IncomingFile incoming(file, disk_bytes, destination_, session_);
    incoming.begin(places_[index], tree_.find(folder), name, entry.size);
    if (incoming.arrival() != Arrival::different) fill(incoming);
    const Arrival arrival = incoming.finish(entry.size);
    if (arrival == Arrival::different) {
      outcomes_[index] = {FileStatus::different, std::string(places_[index].reason_to_keep)};
      return;
    }
    if (arrival == Arrival::identical) outcomes_[index].status = FileStatus::identical;
    if (arrival == Arrival::staged) destination_.set_attributes(file, entry.mode, entry.mtime_ns);
    if (!syncs_whole_disk_) incoming.sync();
    file.close();
  });
}

void StagedTree::stage_other(EntryIndex index) {
  const Entry& entry = listing_[index];
  guarded(index, [&] {
    if (entry.is_folder()) {
      if (tree_.find(entry.path) != nullptr) outcomes_[index].status = FileStatus::identical;
    } else if (entry.kind == EntryKind::skipped) {
      outcomes_[index] = {FileStatus::undelivered, entry.detail};
    } else if (!is_in_the_way(index)) {
      stage_link(index);
    }
  });
}

void StagedTree::stage_link(EntryIndex index) {
  const Entry& entry = listing_[index];
  const std::string_view folder = fs::parent_of(entry.path);
  const std::string_view name = fs::name_of(entry.path);
  const Place& place = places_[index];
  if (!stage_.open(folder).make_link(name, entry.detail, entry.mtime_ns)) {
    destination_.warn_of_plain_disk();
    outcomes_[index] = {FileStatus::undelivered, "this disk has no links"};
  } else if (place.occupant && place.occupant->kind == fs::Kind::link &&
             tree_.open(folder).read_link(name) == entry.detail) {
    outcomes_[index].status = FileStatus::identical;
  } else if (!place.reason_to_keep.empty()) {
    outcomes_[index] = {FileStatus::different, std::string(place.reason_to_keep)};
  }
}

void StagedTree::sync_stage() const {
  const fs::Directory& stage = scratch_.folder();
  if (syncs_whole_disk_ && !stage.sync_whole_disk()) throw fs::SystemError(EIO, "sync", stage.handle().name());
  stage.flush_disk();
}

void StagedTree::place(EntryIndex index) {
  const Entry& entry = listing_[index];
  const std::string_view folder = fs::parent_of(entry.path);
  if (entry.is_folder()) {
    if (!make_folder(destination_, tree_, entry.path, entry))
      outcomes_[index] = {FileStatus::different, std::string(kNoFolder)};
  } else if (!places_[index].fill(stage_.open(folder), tree_.create(folder), fs::name_of(entry.path))) {
    outcomes_[index] = {FileStatus::different, std::string(kPlaceTaken)};
  }
}

void StagedTree::place_all() {
  // By path, whatever order the archive has, so that a private folder is private before anything goes into it.
  std::map<std::string_view, EntryIndex> staged;
  std::set<std::string> touched;
  for (EntryIndex i = 0; i < listing_.size(); ++i) {
    if (outcomes_[i].status == FileStatus::delivered) staged.emplace(listing_[i].path, i);
    if (!is_problem(outcomes_[i].status)) touched.emplace(fs::parent_of(listing_[i].path));
  }
  for (const auto& item : staged) guarded(item.second, [&] { place(item.second); });
  sync_folders(*destination_.root(), std::move(touched));

  // Backwards, since a folder that loses its owner's rights hides those below it.
  for (auto item = staged.rbegin(); item != staged.rend(); ++item) {  // NOLINT(modernize-loop-convert): needs ranges
    const Entry& entry = listing_[item->second];
    if (!entry.is_folder() || outcomes_[item->second].status != FileStatus::delivered) continue;
    guarded(item->second, [&] {
      const fs::Directory& folder = tree_.open(entry.path);
      const bool mode_kept = folder.set_mode(entry.mode);
      if (!folder.handle().set_mtime(entry.mtime_ns) || !mode_kept) destination_.warn_of_plain_disk();
    });
  }
}

std::vector<FileReport> StagedTree::publish() {
  sync_stage();
  place_all();
  std::vector<FileReport> problems;
  for (EntryIndex i = 0; i < listing_.size(); ++i) {
    const FileReport report{listing_[i].path, listing_[i].size, outcomes_[i].status, outcomes_[i].reason};
    if (is_problem(report.status)) problems.push_back(report);
    if (is_problem(report.status) || !listing_[i].is_folder()) session_.report(report);
  }
  return problems;
}

}  // namespace ptx::receiver
