#include "sender/removal/remover.hpp"

#include "common/base/text.hpp"
#include "common/fs/confined.hpp"
#include "common/fs/path.hpp"
#include "sender/source/trainer.hpp"

namespace ptx::sender {
namespace {

std::uint64_t step_of(const Unit& unit) { return checkpoint_step(fs::name_of(unit.top().path)).value(); }

Remover::Rank rank_by_step(const Unit& unit) { return {0, step_of(unit)}; }

Remover::Rank rank_by_time(const Unit& unit) {
  std::int64_t last_write = 0;
  for (const Member& member : unit.members) {
    if (member.file) last_write = std::max(last_write, member.entry.mtime_ns);
  }
  return {last_write, step_of(unit)};
}

std::uint32_t newest_revision(const Unit& unit) {
  std::uint32_t revision = 0;
  for (const Member& member : unit.members) revision = std::max(revision, member.entry.revision);
  return revision;
}

/// A checkpoint on the disk, reached from the watched folder without following any link.
class OnDisk {
 public:
  OnDisk(const Root& root, const Unit& unit)
      : unit_(unit), prefix_(root.name.size() + 1), root_(fs::Directory::open(root.disk_path)), tree_(root_) {}

  /// What makes it differ from what was sent, or nothing.
  std::optional<std::string> difference() {
    std::set<std::string_view> listed;
    for (const Member& member : unit_.members) listed.insert(member.entry.path);
    for (const Member& member : unit_.members) {
      const std::string& path = member.entry.path;
      if (!is_as_listed(member)) return cat(quote(path), " is not as it was listed");
      if (!member.entry.is_folder()) continue;
      for (const std::string& name : tree_.open(inside(path)).names()) {
        if (!listed.contains(fs::join(path, name))) return cat(quote(fs::join(path, name)), " was not sent");
      }
    }
    return std::nullopt;
  }

  /// The ready file goes first, so that what an interruption leaves is never taken for a whole checkpoint.
  /// Returns false if something changed meanwhile, and was left.
  bool erase(const std::string& ready_file) {
    const std::string marker = fs::join(unit_.top().path, ready_file);
    for (const Member& member : unit_.members) {
      if (member.entry.path == marker && !erase(member)) return false;
    }
    return std::all_of(unit_.members.rbegin(), unit_.members.rend(),
                       [&](const Member& member) { return member.entry.path == marker || erase(member); });
  }

 private:
  [[nodiscard]] std::string_view inside(std::string_view path) const { return path.substr(prefix_); }

  bool is_as_listed(const Member& member) {
    const std::string_view path = inside(member.entry.path);
    const std::optional<fs::Status> status = tree_.status(path);
    if (!status) return false;
    if (member.entry.is_folder()) return status->kind == fs::Kind::directory;
    return member.file ? status->unchanged_since(member.file->listed())
                       : status->kind == fs::Kind::link && status->mtime_ns == member.entry.mtime_ns;
  }

  bool erase(const Member& member) {
    if (!is_as_listed(member)) return false;
    const std::string_view path = inside(member.entry.path);
    const fs::Directory& folder = tree_.open(fs::parent_of(path));
    if (member.entry.is_folder()) return folder.remove_if_empty(fs::name_of(path));
    folder.remove(fs::name_of(path));
    return true;
  }

  const Unit& unit_;
  std::size_t prefix_;
  fs::Directory root_;
  fs::Confined tree_;
};

}  // namespace

void Remover::sweep(Tracker& tracker) {
  std::map<std::string, std::vector<const Unit*>> runs;
  for (const auto& [path, unit] : tracker.units()) {
    // A checkpoint that is itself the watched folder stays.
    if (!unit.is_checkpoint() || unit.state != Unit::State::ready || unit.hidden || fs::parent_of(path).empty())
      continue;
    runs[std::string(fs::parent_of(path))].push_back(&unit);
  }
  for (const auto& [folder, checkpoints] : runs) {
    try {
      sweep_run(tracker, folder, checkpoints);
    } catch (const fs::SystemError& error) {
      session_.notice_once(Severity::warning, cat("--remove-sent ", error.what()));
    }
  }
}

/// Adds the names of the newest checkpoints by one measure of age, and of the one that the newest records as best.
void Remover::spare(const Tracker& tracker, std::vector<const Unit*> checkpoints, Rank (*rank)(const Unit&), Best& best,
                    std::set<std::string>& spared) const {
  std::sort(checkpoints.begin(), checkpoints.end(), [&](auto* a, auto* b) { return rank(*a) > rank(*b); });
  const Unit& newest = *checkpoints.front();
  if (rank(newest) >= best.as_of && newest_revision(newest) != best.as_of_revision) {
    best = {best_checkpoint(disk_path_of(tracker.roots(), newest.top().path)), rank(newest), newest_revision(newest)};
  }
  spared.insert(best.name);
  // Those still to go do not count, so the last one that arrived stays as the base for their differences.
  std::size_t kept = 0;
  for (const Unit* unit : checkpoints) {
    if (!unit->is_owed() && kept++ < options_.keep_last) spared.emplace(fs::name_of(unit->top().path));
  }
}

void Remover::sweep_run(Tracker& tracker, const std::string& folder, const std::vector<const Unit*>& checkpoints) {
  // The highest step is not the live one if the trainer began again among an earlier run's checkpoints.
  std::set<std::string> spared;
  spare(tracker, checkpoints, rank_by_step, best_[folder].first, spared);
  spare(tracker, checkpoints, rank_by_time, best_[folder].second, spared);
  for (const Unit* unit : checkpoints) {
    const std::string path = unit->top().path;
    if (unit->is_owed() || spared.contains(std::string(fs::name_of(path)))) continue;
    if (remove(root_of(tracker.roots(), path), *unit)) tracker.forget(path);
  }
}

bool Remover::remove(const Root& root, const Unit& unit) {
  const std::string& path = unit.top().path;
  const auto keep = [&](const std::string& why) {
    session_.notice_once(Severity::warning, cat(quote(path), " is not removed: ", why));
    return false;
  };
  std::uint64_t bytes = 0;
  for (const Member& member : unit.members) {
    if (!member.confirmed) return keep(cat(quote(member.entry.path), " is not confirmed at the destination"));
    bytes += member.entry.size;
  }
  // Such a receiver finds every file identical with itself, and confirms it.
  const std::string ledger = cat(fs::parent_of(root.disk_path), '/', kPartialFolder, '/', kLedgerName);
  if (fs::status_of(ledger))
    return keep(cat(quote(ledger), " shows that a receiver takes this very folder for its copy"));
  OnDisk disk(root, unit);
  if (const std::optional<std::string> difference = disk.difference()) return keep(*difference);
  if (!disk.erase(options_.ready_file)) return keep("it changed while it was being removed, so part of it is left");
  session_.report({path, bytes, FileStatus::removed, cat(format_size(bytes), " freed; the destination holds it")});
  return true;
}

}  // namespace ptx::sender
