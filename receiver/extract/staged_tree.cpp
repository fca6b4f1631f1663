#include "receiver/extract/staged_tree.hpp"

#include <algorithm>
#include <map>

#include "common/fs/path.hpp"
#include "receiver/publish/folders.hpp"

namespace ptx::receiver {
namespace {

const Problem kNoFolder{Reason::obstructed, "a file or link is where a folder must go; move it away"};

bool is_problem(FileStatus status) { return status != FileStatus::delivered && status != FileStatus::identical; }

}  // namespace

StagedTree::StagedTree(const Listing& listing, const std::vector<std::string>& archive_paths,
                       const Destination& destination, Session& session)
    : listing_(listing),
      archive_paths_(archive_paths.begin(), archive_paths.end()),
      destination_(destination),
      session_(session),
      scratch_(destination, archive_paths.front(), "tree"),
      stage_(scratch_.folder()),
      tree_(*destination.root()),
      aliases_(*destination.root()),
      committer_(*destination.root(), session),
      links_(listing),
      places_(listing.size()),
      outcomes_(listing.size()) {
  committer_.begin(listing.size());
}

void StagedTree::guarded(EntryIndex index, const std::function<void()>& work) {
  session_.stop().check();
  session_.meter().note_progress();
  try {
    work();
  } catch (const fs::SystemError& error) {
    if (error.is_disk_trouble()) throw;
    outcomes_[index] = error.is_absence() ? Outcome{FileStatus::different, kNoFolder}
                                          : Outcome{FileStatus::undelivered,
                                                    {Reason::unwritable, "it cannot be written: " + error.reason()}};
  }
}

bool StagedTree::is_in_the_way(EntryIndex index) {
  const std::string& path = listing_[index].path;
  places_[index] = Place::at(path, tree_, aliases_, session_.options());
  destination_.mention_substitutes(path);
  if (const std::optional<std::string> limit = destination_.limit_against(path, listing_[index].size)) {
    outcomes_[index] = {FileStatus::undelivered, {Reason::unwritable, *limit}};
  } else if (stage_.create(fs::parent_of(path)).status(fs::name_of(path))) {
    outcomes_[index] = {FileStatus::undelivered,
                        {Reason::name_clash, "this disk cannot tell its name from another in the archive"}};
  } else if (archive_paths_.contains(path)) {
    outcomes_[index] = {FileStatus::different, {Reason::obstructed, "the archive itself has this name"}};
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
      outcomes_[index] = {FileStatus::different, incoming.reason_to_keep()};
      return;
    }
    if (arrival == Arrival::identical) outcomes_[index].status = FileStatus::identical;
    if (arrival == Arrival::staged) destination_.set_attributes(file, entry.mode, entry.mtime_ns);
    committer_.sync(incoming.holder());
    file.close();
  });
}

void StagedTree::stage_other(EntryIndex index) {
  const Entry& entry = listing_[index];
  guarded(index, [&] {
    if (entry.is_folder()) {
      if (tree_.find(entry.path) != nullptr) outcomes_[index].status = FileStatus::identical;
    } else if (entry.kind == EntryKind::skipped) {
      outcomes_[index] = {FileStatus::undelivered, entry.problem()};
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
  if (!stage_.open(folder).make_link(name, links_.of(entry), entry.mtime_ns)) {
    destination_.warn_of_plain_disk();
    outcomes_[index] = {FileStatus::undelivered, {Reason::unwritable, "no such link can be made here"}};
  } else if (place.occupant && place.occupant->kind == fs::Kind::link &&
             tree_.open(folder).read_link(name) == entry.target()) {
    outcomes_[index].status = FileStatus::identical;
  } else if (place.reason_to_keep) {
    outcomes_[index] = {FileStatus::different, place.reason_to_keep};
  }
}

void StagedTree::place(EntryIndex index) {
  const Entry& entry = listing_[index];
  const std::string_view folder = fs::parent_of(entry.path);
  if (entry.is_folder()) {
    if (!make_folder(destination_, tree_, entry.path, entry)) outcomes_[index] = {FileStatus::different, kNoFolder};
  } else if (!committer_.move(stage_.open(folder), fs::name_of(entry.path), entry.path, places_[index].occupant)) {
    outcomes_[index] = {FileStatus::different, kPlaceTaken};
  }
}

/// An old marker must not vouch for a mixture of two saves, so under one the files change all together or not at all.
void StagedTree::hold_back_files_of(const checkpoint::Marker& marker) {
  const std::optional<EntryIndex> failed =
      is_problem(outcomes_[marker.entry].status) ? marker.entry : find_failure(marker);
  if (!failed || marker.is_pointer || !places_[marker.entry].occupant) return;
  for (const EntryIndex file : marker.vouches_for) {
    if (outcomes_[file].status != FileStatus::delivered) continue;
    outcomes_[file] = {FileStatus::undelivered, checkpoint::explain_held_back(listing_[*failed].path)};
  }
}

/// Takes an old marker off its name. One that has the right bytes waits on the stage.
void StagedTree::withdraw(const checkpoint::Marker& marker) {
  const std::string& path = listing_[marker.entry].path;
  if (outcomes_[marker.entry].status == FileStatus::delivered) {
    // If it has changed, placing the new one meets the same refusal.
    std::ignore = committer_.vacate(path, places_[marker.entry].occupant.value(), Replacement::replace);
    if (!marker.is_pointer) set_aside_strays(marker);
    return;
  }
  const std::string_view folder = fs::parent_of(path);
  tree_.open(folder).rename(fs::name_of(path), stage_.open(folder), fs::name_of(path), fs::IfPresent::replace);
  committer_.note_name(path);
  outcomes_[marker.entry].status = FileStatus::delivered;
}

/// What is later than the old marker may be of the new save, from another of the archives that hold it.
void StagedTree::set_aside_strays(const checkpoint::Marker& marker) {
  const std::int64_t saved_ns = places_[marker.entry].occupant.value().mtime_ns;
  committer_.set_aside_strays(fs::parent_of(listing_[marker.entry].path),
                              [&](const std::string& path, const fs::Status& status) {
                                return status.mtime_ns <= saved_ns && !archive_paths_.contains(path) &&
                                       std::ranges::count(listing_.entries(), path, &Entry::path) == 0;
                              });
}

std::optional<EntryIndex> StagedTree::find_failure(const checkpoint::Marker& marker) const {
  const auto failed = std::find_if(marker.vouches_for.begin(), marker.vouches_for.end(), [&](EntryIndex file) {
    return listing_[file].kind == EntryKind::file && is_problem(outcomes_[file].status);
  });
  return failed == marker.vouches_for.end() ? std::nullopt : std::optional(*failed);
}

void StagedTree::place_last(const checkpoint::Marker& marker) {
  if (const std::optional<EntryIndex> failed = find_failure(marker)) {
    outcomes_[marker.entry] = {FileStatus::undelivered, checkpoint::explain_held_back(listing_[*failed].path)};
  } else {
    place(marker.entry);
  }
}

void StagedTree::place_all() {
  const std::vector<checkpoint::Marker> markers = checkpoint::find_markers(listing_.entries());
  std::map<EntryIndex, const checkpoint::Marker*> marker_at;
  for (const checkpoint::Marker& marker : markers) {
    hold_back_files_of(marker);
    marker_at.emplace(marker.entry, &marker);
  }
  std::vector<EntryIndex> batch;
  for (EntryIndex i = 0; i < listing_.size(); ++i) {
    if (is_problem(outcomes_[i].status)) continue;
    batch.push_back(i);
    committer_.note_name(listing_[i].path);
  }
  // By path, whatever order the archive has, so that a private folder is private before anything goes into it.
  std::sort(batch.begin(), batch.end(),
            [&](EntryIndex a, EntryIndex b) { return listing_[a].path < listing_[b].path; });
  const auto [withdrawn, order] = checkpoint::plan_naming(markers, std::move(batch), [&](EntryIndex index) {
    using enum checkpoint::Change;
    if (outcomes_[index].status == FileStatus::identical) return none;
    return places_[index].occupant ? replaced : added;
  });
  for (const EntryIndex marker : withdrawn) {
    if (find_failure(*marker_at.at(marker))) continue;  // Nothing could take its place.
    guarded(marker, [&] { withdraw(*marker_at.at(marker)); });
    committer_.sync_names();
  }
  for (const EntryIndex index : order) {
    if (outcomes_[index].status != FileStatus::delivered) continue;
    const auto marker = marker_at.find(index);
    if (marker != marker_at.end()) committer_.sync_names();
    guarded(index, [&] { marker != marker_at.end() ? place_last(*marker->second) : place(index); });
  }
  committer_.sync_names();

  // Backwards, since a folder that loses its owner's rights hides those below it.
  for (std::size_t i = order.size(); i-- > 0;) {
    const Entry& entry = listing_[order[i]];
    if (!entry.is_folder() || outcomes_[order[i]].status != FileStatus::delivered) continue;
    guarded(order[i], [&] {
      const fs::Directory& folder = tree_.open(entry.path);
      const bool mode_kept = folder.set_mode(entry.mode);
      if (!folder.handle().set_mtime(entry.mtime_ns) || !mode_kept) destination_.warn_of_plain_disk();
    });
  }
}

std::vector<FileReport> StagedTree::publish() {
  committer_.sync_data();
  place_all();
  std::vector<FileReport> problems;
  for (EntryIndex i = 0; i < listing_.size(); ++i) {
    const FileReport report =
        make_report(listing_[i].path, listing_[i].size, outcomes_[i].status, outcomes_[i].problem);
    if (is_problem(report.status)) problems.push_back(report);
    if (is_problem(report.status) || !listing_[i].is_folder()) session_.report(report);
  }
  return problems;
}

}  // namespace ptx::receiver
