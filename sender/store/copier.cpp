#include "sender/store/copier.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace ptx::sender {
namespace {

using store::Entitlement;
using store::Known;
using store::KnownPtr;
using store::RecordedFile;
using store::RecordKind;
using store::StoredFile;

/// Up to this size a copy may pass through this machine in the middle of a watch.
constexpr std::uint64_t kLargestQuickCopy = 16 * kMiB;

}  // namespace

void Copier::make_copies(std::set<std::string>& paths, bool is_last) {
  paths.merge(sweeper_.take_vacated());
  sweeper_.unless_refused([&] {
    move_aside(paths, is_last);
    copy_out(paths, is_last);
    if (is_last && !journal_.store().lists_lag()) move_home(std::exchange(copied_, {}));
  });
}

std::vector<Copier::FileSet> Copier::find_units(std::set<std::string>& paths, bool is_last) const {
  const store::View& view = journal_.view();
  std::vector<FileSet> units;
  std::set<const Known*> saves;
  std::erase_if(paths, [&](const std::string& path) {
    const std::vector<RecordedFile> versions = view.versions_of(path);
    if (versions.empty() || !versions.front().file->content || has_plain_home(versions.front())) return true;
    const RecordedFile& current = versions.front();
    if (!current.record->parts.empty()) return true;
    if (current.record->row && !saves.insert(current.record).second) return false;
    if (view.naming_of(current) != Entitlement::own) return true;
    FileSet unit{current};
    for (const StoredFile& file : current.record->row ? std::span(current.record->files) : std::span<StoredFile>()) {
      if (file.content && file.content->is_hidden && &file != current.file) unit.push_back({current.record, &file});
    }
    const bool is_slow = !journal_.store().copies_by_itself() && std::ranges::any_of(unit, [](const RecordedFile& use) {
      return use.file->entry.size > kLargestQuickCopy;
    });
    if ((is_last || !is_slow) && !is_claimed(unit)) units.push_back(std::move(unit));
    return false;
  });
  return units;
}

/// Whether somebody may be writing another version to one of its plain names.
bool Copier::is_claimed(const FileSet& unit) const {
  return std::ranges::any_of(unit, [&](const RecordedFile& mine) {
    const std::vector<RecordedFile> uses = journal_.view().at(mine.file->entry.path);
    return std::ranges::any_of(uses, [&](const RecordedFile& use) {
      const Known& rival = *use.record;
      if (rival.is(RecordKind::claim))
        return rival.protects() && has_plain_home(use) && !use.file->has_data_of(*mine.file);
      // A drop for copies names each committed version that its writer knew of, and the newest is the one to copy.
      const auto is_named = [&](const RecordedFile& named) {
        return named.record == &rival && !named.file->content->version.empty();
      };
      const auto outdoes_it = [&](const RecordedFile& named) {
        return is_named(named) && named.file->has_data_of(*mine.file) && named.file->age >= use.file->age;
      };
      return rival.is(RecordKind::drop) && rival.targets.empty() && rival.seat != journal_.writer().seat &&
             journal_.age_of(rival) <= kClaimLifetime && is_named(use) && !use.file->has_data_of(*mine.file) &&
             std::ranges::none_of(uses, outdoes_it);
    });
  });
}

/// The commits that have lost one of its names.
store::KnownSet Copier::find_in_the_way(const FileSet& unit) const {
  store::KnownSet others;
  const Known& commit = *unit.front().record;
  for (const StoredFile& file : commit.row ? std::span(commit.files) : std::span(unit.front().file, 1)) {
    for (const RecordedFile& use : journal_.view().versions_of(file.entry.path)) {
      if (journal_.view().naming_of(use) == Entitlement::displaced) others.insert(use.record->shared_from_this());
    }
  }
  return others;
}

/// The files of other saves, whatever became of those, that would pass for members of this one.
std::vector<const StoredFile*> Copier::find_strays(const FileSet& unit) const {
  const store::View& view = journal_.view();
  const SharedSave& row = unit.front().record->row;
  std::vector<const StoredFile*> strays;
  for (const RecordedFile& use : row ? view.beneath(row->path(), SIZE_MAX) : std::vector<RecordedFile>())
    strays.push_back(use.file);
  for (const KnownPtr& other : find_in_the_way(unit)) {
    for (const StoredFile& file : other->row ? std::span(other->files) : std::span<StoredFile>())
      strays.push_back(&file);
  }
  std::erase_if(strays, [&](const StoredFile* file) {
    const std::vector<RecordedFile> versions = view.versions_of(file->entry.path);
    return !file->content || file->content->version == kUsersVersion ||
           (!versions.empty() && view.naming_of(versions.front()) == Entitlement::own);
  });
  return strays;
}

/// Gives hidden homes to the files that have lost their names to these.
void Copier::move_aside(std::set<std::string>& paths, bool is_last) {
  const store::View& view = journal_.view();
  store::KnownSet others;
  for (const FileSet& unit : find_units(paths, is_last)) others.merge(find_in_the_way(unit));
  for (const KnownPtr& other : others) {
    std::vector<StoredFile> files = other->files;
    bool moves = false;
    for (std::size_t i = 0; i < files.size(); ++i) {
      const RecordedFile use{other.get(), &other->files[i]};
      if (!has_plain_home(use) || view.naming_of(use) != Entitlement::displaced) continue;
      moves = files[i].content->is_hidden = true;
    }
    if (moves && other->is_firm() && sweeper_.rewrite(other, std::move(files))) sweeper_.drop({});
  }
}

void Copier::copy_out(std::set<std::string>& paths, bool is_last) {
  const store::View& view = journal_.view();
  std::vector<Sweeper::Doomed> doomed;
  std::set<std::string> replaceable;
  std::set<std::string> announced;
  for (const FileSet& unit : find_units(paths, is_last)) {
    for (const RecordedFile& use : unit) {
      announced.insert(use.file->entry.path);
      paths.erase(use.file->entry.path);
      // Any version that ptx knows of may have been copied there.
      for (const RecordedFile& version : view.at(use.file->entry.path)) {
        if (version.file->content) doomed.push_back({*version.file, true});
      }
    }
    for (const StoredFile* file : find_strays(unit)) doomed.push_back({*file, true});
  }
  if (doomed.empty()) return;
  if (journal_.store().session().options().overwrite) replaceable = announced;
  sweeper_.clear_names(std::move(doomed), replaceable, [&] { return copy_announced(announced, is_last); });
}

/// The look that followed the drop may have shown that some are no longer current. Returns false if a deleter may have
/// finished with one before its copy landed.
bool Copier::copy_announced(const std::set<std::string>& announced, bool is_last) {
  std::set<std::string> still_current = announced;
  std::vector<FileSet> units = find_units(still_current, is_last);
  std::erase_if(units, [&](const FileSet& unit) {
    return std::ranges::any_of(unit,
                               [&](const RecordedFile& use) { return !announced.contains(use.file->entry.path); });
  });
  std::stable_sort(units.begin(), units.end(), [](const FileSet& a, const FileSet& b) {
    return (rank_of(a.front().file->entry) * (a.size() == 1 ? 1 : 0)) <
           (rank_of(b.front().file->entry) * (b.size() == 1 ? 1 : 0));
  });
  store::KnownSet commits;
  for (const FileSet& unit : units) {
    commits.insert(unit.front().record->shared_from_this());
    copy_unit(unit);
  }
  journal_.look(store::Journal::Depth::news, stop_);
  return std::ranges::all_of(
      commits, [&](const KnownPtr& commit) { return commit->is_visible() && journal_.recheck(*commit, stop_); });
}

void Copier::copy_unit(const FileSet& unit) {
  const store::StoredRoot& root = journal_.root();
  const std::vector<const StoredFile*> strays = find_strays(unit);
  std::vector<std::string> names;
  for (const RecordedFile& use : unit)
    names.insert(names.end(), {root.home_of(*use.file), root.layout.plain_name(use.file->entry.path)});
  for (const StoredFile* file : strays) names.push_back(root.layout.plain_name(file->entry.path));
  const store::Objects objects = journal_.find(std::move(names), stop_);
  const auto is_left = [&](auto* stray) { return objects.contains(root.layout.plain_name(stray->entry.path)); };
  if (std::ranges::any_of(strays, is_left)) return;
  std::array<std::vector<const StoredFile*>, 3> by_rank;
  for (const auto& [record, file] : unit) {
    const auto occupant = objects.find(root.layout.plain_name(file->entry.path));
    if (occupant == objects.end() && objects.contains(root.home_of(*file))) {
      by_rank.at(rank_of(file->entry)).push_back(file);
    } else if (occupant == objects.end() || !journal_.proves(*file->content, occupant->second, stop_)) {
      journal_.store().session().notice_once(
          Severity::warning, NoticeCode::version_kept,
          cat("ptx can fetch ", quote(file->entry.path),
              ", but other tools will not find it under that name, which something else has"));
      return;
    }
  }
  for (const std::vector<const StoredFile*>& files : by_rank) {
    std::atomic<bool> is_whole = true;
    store::run_in_lanes(journal_.store().session(), stop_, files.size(), [&](std::size_t i, const Stop& lane) {
      try {
        const std::string name = root.layout.plain_name(files[i]->entry.path);
        const std::optional<store::Object> copy =
            journal_.store().copy(objects.at(root.home_of(*files[i])), name, lane);
        if (copy) return journal_.note_proven(*files[i]->content, *copy);
        const std::optional<store::Object> taken = journal_.store().stat(name, lane);
        if (!taken || !journal_.proves(*files[i]->content, *taken, lane)) is_whole = false;
      } catch (const store::Refusal& refusal) {
        if (refusal.cause() != store::Refusal::Cause::gone) throw;
        is_whole = false;  // It has been replaced or pruned meanwhile.
      }
    });
    if (!is_whole) return;
  }
  for (const RecordedFile& use : unit) copied_.insert(use.file->entry.path);
}

/// Makes the copies the homes, so that a send that has ended takes no more room than its files.
void Copier::move_home(const std::set<std::string>& paths) {
  const store::View& view = journal_.view();
  std::map<KnownPtr, std::set<const StoredFile*>, store::ById> moving;
  for (const std::string& path : paths) {
    const std::vector<RecordedFile> versions = view.versions_of(path);
    const bool is_at_stake =
        std::ranges::any_of(view.at(path), [](const RecordedFile& use) { return !use.record->is(RecordKind::commit); });
    if (!versions.empty() && !is_at_stake && versions.front().file->content && !has_plain_home(versions.front()))
      moving[versions.front().record->shared_from_this()].insert(versions.front().file);
  }
  for (const auto& [commit, moved] : moving) {
    std::vector<StoredFile> files = commit->files;
    for (const StoredFile* file : moved) files[file - commit->files.data()].content->is_hidden = false;
    if (commit->is_firm() && commit->parts.empty()) sweeper_.rewrite(commit, std::move(files));
  }
  sweeper_.drop({});
}

}  // namespace ptx::sender
