#include "sender/source/declared_saves.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/checkpoint/declare.hpp"
#include "common/fs/directory.hpp"
#include "common/fs/path.hpp"
#include "common/fs/spool.hpp"

namespace ptx::sender {
namespace {

/// A save that is kept takes its space though the trainer has deleted it, and a descriptor for each file.
constexpr std::size_t kMostSavesKept = 3;
constexpr std::size_t kMostFilesKept = 2000;

bool lies_at(std::string_view path, std::string_view top) { return path == top || fs::is_beneath(path, top); }

[[noreturn]] void refuse(const std::string& path, std::string_view why) {
  throw Error(ErrorKind::usage, cat("cannot take ", quote(path), " as a save: ", why));
}

}  // namespace

bool DeclaredSaves::Declaration::covers(std::string_view path) const {
  return std::any_of(paths.begin(), paths.end(), [&](const std::string& top) { return lies_at(path, top); });
}

bool DeclaredSaves::Declaration::overlaps(const Declaration& other) const {
  return std::any_of(paths.begin(), paths.end(), [&](const std::string& top) { return other.covers(top); }) ||
         std::any_of(other.paths.begin(), other.paths.end(), [&](const std::string& top) { return covers(top); });
}

bool DeclaredSaves::Declaration::has_unit(const ChangeTracker& tracker, bool (Unit::*test)() const) const {
  return std::any_of(members.entries.begin(), members.entries.end(), [&](const Entry& entry) {
    const Unit* unit = tracker.unit_with(entry.path);
    return unit != nullptr && covers(unit->top().path) && (unit->*test)();
  });
}

void DeclaredSaves::Declaration::let_go() {
  stage = Stage::on_disk;
  for (const std::shared_ptr<SourceFile>& file : members.files) {
    if (file) file->let_go();
  }
}

DeclaredSaves::DeclaredSaves(const std::vector<Root>& roots, const SendOptions& options, Session& session)
    : roots_(roots),
      session_(session),
      has_store_(!options.destination.empty()),
      in_parts_(options.watch.value().in_parts) {}

std::string DeclaredSaves::entry_path_of(const std::string& path) const {
  const std::optional<std::string> disk_path = fs::resolve(path);
  if (!disk_path) refuse(path, "it does not exist. Declare a save once it is written");
  const auto root = std::find_if(roots_.begin(), roots_.end(),
                                 [&](const Root& watched) { return lies_at(*disk_path, watched.disk_path); });
  if (root == roots_.end()) refuse(path, "it lies outside what is watched. Save it in there");
  return root->name + disk_path->substr(root->disk_path.size());
}

void DeclaredSaves::add(Saved saved, const Scan& walked, const Stop& stop) {
  checkpoint::check_declaration(saved);
  const std::string named = saved.paths.front();
  if (saved.part.count > 1 && !has_store_) refuse(named, "only a store can join parts. Send to one");
  Declaration version{.declared_at = std::chrono::system_clock::now()};
  bool needs_copy = false;
  for (const std::string& given : saved.paths) {
    const std::string path = entry_path_of(given);
    for (std::size_t index = 0; index < walked.entries.size(); ++index) {
      const Entry& entry = walked.entries[index];
      if (!lies_at(entry.path, path) || version.covers(entry.path)) continue;
      needs_copy = needs_copy || (entry.path == path && checkpoint::may_be_rewritten(entry));
      version.members.add(entry, walked.files[index]);
    }
    version.paths.push_back(path);
    if (&root_of(roots_, path) != &root_of(roots_, version.paths.front()))
      refuse(given, "its files lie in several watched paths. Watch a folder that holds them all");
  }
  saved.paths = version.paths;
  const auto earlier = steps_.find(saved.paths.front());
  const bool is_known = earlier != steps_.end();
  if (!version.members.entries.empty() && version.members.entries.front().path == saved.paths.front())
    version.row = checkpoint::declare_save(version.members.entries, saved, is_known && earlier->second != saved.step);
  if (version.row.files == 0) refuse(named, "it is empty, has a temporary's name, or is left out by --exclude");
  if (saved.part.count > 1 && !version.row.step) refuse(named, "parts join by their step. Give that");
  keep(version, needs_copy || is_known, stop);

  steps_.try_emplace(saved.paths.front(), saved.step);
  std::vector<std::string>& best = best_[version.row.run];
  if (!version.row.best.empty()) best = version.row.best;
  version.row.best = best;
  in_parts_ = in_parts_ || saved.part.count > 1;
  versions_.remove_if([&](const Declaration& other) {
    if (other.stage != Stage::queued || !other.overlaps(version)) return false;
    note_overtaken(other);
    version.declared_at = other.declared_at;  // Whoever waits for that one now waits for this.
    return true;
  });
  versions_.push_back(std::move(version));
}

void DeclaredSaves::keep(const Declaration& version, bool needs_copy, const Stop& stop) {
  const auto warn = [&](std::string_view why) {
    session_.notice_once(Severity::warning, NoticeCode::no_scratch_space,
                         cat(quote(version.row.path()), " may be lost to the trainer's next write, since ", why));
  };
  const auto keep_all = [&](const std::string& folder) {
    for (const std::shared_ptr<SourceFile>& file : version.members.files) {
      if (file && !file->is_kept()) file->keep(folder, stop);
    }
  };
  if (version.row.files > kMostFilesKept) return warn(cat("it has over ", kMostFilesKept, " files"));
  const std::string folder = needs_copy ? fs::temporary_folder() : "";
  std::string fault;
  try {
    const std::uint64_t bytes = Tally::of(version.members.entries).bytes;
    const bool fits = !needs_copy || bytes <= fs::Directory::open(folder).free_space().value_or(UINT64_MAX) / 2;
    if (!fits) fault = "it would take over half of the free space";
    keep_all(fits ? folder : "");
  } catch (const fs::SystemError& error) {
    fault = error.reason();
  }
  if (fault.empty()) return;
  warn(needs_copy ? cat("ptx cannot keep a copy in ", quote(folder), ": ", fault, ". Set TMPDIR to a folder with room")
                  : cat("ptx cannot keep it open: ", fault));
}

void DeclaredSaves::note_overtaken(const Declaration& version) {
  session_.notice(Severity::note, NoticeCode::save_missed,
                  cat(quote(version.row.path()), version.row.step ? cat(" of step ", *version.row.step) : "",
                      " was written again before it could be sent"));
}

void DeclaredSaves::advance(const ChangeTracker& tracker) {
  std::size_t kept = 0;
  for (auto version = versions_.rbegin(); version != versions_.rend(); ++version) {
    if (version->stage != Stage::kept) continue;
    const bool is_owed = version->has_unit(tracker, &Unit::is_owed);
    const bool has_trouble = std::any_of(version->members.files.begin(), version->members.files.end(),
                                         [](const auto& file) { return file && file->trouble(); });
    const bool is_too_old = ++kept > kMostSavesKept && !version->has_unit(tracker, &Unit::is_in_flight);
    if (is_owed && !has_trouble && !is_too_old && !version->has_unit(tracker, &Unit::is_waiting)) continue;
    version->let_go();
  }
  // One that is on its way goes to its end. Else a name that is saved faster than it can be sent would never arrive.
  for (auto version = versions_.begin(); version != versions_.end(); ++version) {
    if (version->stage != Stage::queued || version->has_unit(tracker, &Unit::is_in_flight)) continue;
    version->stage = Stage::kept;
    versions_.remove_if([&](const Declaration& other) {
      if (&other == &*version || !other.overlaps(*version)) return false;
      if (other.has_unit(tracker, &Unit::is_owed)) note_overtaken(other);
      return true;
    });
  }
}

/// Returns false, and changes nothing, if the disk no longer has all of it.
bool DeclaredSaves::give_row(const Declaration& version, Scan& walked, const IndexByPath& places) {
  const Scan& members = version.members;
  std::vector<std::size_t> found;
  for (std::size_t index = 0; index < members.entries.size(); ++index) {
    const auto place = places.find(members.entries[index].path);
    if (place == places.end() || walked.entries[place->second].kind != members.entries[index].kind) return false;
    if (members.files[index] && !walked.files[place->second]->listed().unchanged_since(members.files[index]->listed()))
      return false;
    found.push_back(place->second);
  }
  const SharedSave row(version.row);
  for (std::size_t index = 0; index < found.size(); ++index) {
    walked.entries[found[index]].role = members.entries[index].role;
    // What has been added to its folder since goes with it.
    for (std::size_t next = found[index];
         next < walked.entries.size() && lies_at(walked.entries[next].path, members.entries[index].path); ++next)
      walked.entries[next].save = row;
  }
  return true;
}

void DeclaredSaves::lay_over(Scan& walked, const ChangeTracker& tracker) {
  if (versions_.empty()) return;
  advance(tracker);
  IndexByPath places;
  for (std::size_t index = 0; index < walked.entries.size(); ++index) places[walked.entries[index].path] = index;
  const auto has_parent = [&](const std::string& path) {
    const auto parent = places.find(fs::parent_of(path));
    return fs::parent_of(path).empty() || (parent != places.end() && walked.entries[parent->second].is_folder());
  };
  std::vector<const Declaration*> kept;
  for (Declaration& version : versions_) {
    // It comes after all that the tracker has seen when it is declared.
    if (version.row.seen_at == 0) version.row.seen_at = tracker.scans() + 1;
    if (version.stage == Stage::kept && std::all_of(version.paths.begin(), version.paths.end(), has_parent))
      kept.push_back(&version);
  }
  versions_.remove_if([&](const Declaration& version) {
    if (version.stage != Stage::on_disk || give_row(version, walked, places)) return false;
    // The tracker names one that has been deleted.
    if (places.contains(version.paths.front()) && version.has_unit(tracker, &Unit::is_owed)) note_overtaken(version);
    return true;
  });
  if (kept.empty()) return;

  std::vector<EntryIndex> order;
  for (EntryIndex index = 0; index < walked.entries.size(); ++index) {
    const auto covers = [&](const Declaration* version) { return version->covers(walked.entries[index].path); };
    if (std::none_of(kept.begin(), kept.end(), covers)) order.push_back(index);
  }
  for (const Declaration* version : kept) {
    const SharedSave row(version->row);
    for (std::size_t index = 0; index < version->members.entries.size(); ++index) {
      order.push_back(static_cast<EntryIndex>(walked.entries.size()));
      walked.add(version->members.entries[index], version->members.files[index]);
      walked.entries.back().save = row;
    }
  }
  std::stable_sort(order.begin(), order.end(), [&](EntryIndex a, EntryIndex b) {
    return path_less(walked.entries[a].path, walked.entries[b].path);
  });
  walked = std::move(walked).take(order);
}

void DeclaredSaves::doubt_the_rest(Scan& scan) const {
  if (!in_parts_) return;
  checkpoint::revise_rows(scan.entries, [](Save& row, std::span<const EntryIndex> /*members*/) {
    if (row.is_declared || row.kind < Save::Kind::rolling) return;
    row.fault = Save::Fault::undeclared;
    row.is_deletable = true;  // Its fault keeps it, so advice on --checkpoints would mislead.
  });
}

std::optional<WallTime> DeclaredSaves::queued_since() const {
  const auto first = std::find_if(versions_.begin(), versions_.end(),
                                  [](const Declaration& version) { return version.stage == Stage::queued; });
  return first == versions_.end() ? std::nullopt : std::optional(first->declared_at);
}

}  // namespace ptx::sender
