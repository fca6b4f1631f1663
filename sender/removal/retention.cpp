#include "sender/removal/retention.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/checkpoint/step.hpp"
#include "common/fs/path.hpp"
#include "common/model/links.hpp"

namespace ptx::sender {
namespace {

std::string_view name_of(const Unit& unit) { return fs::name_of(unit.top().path); }

std::pair<std::int64_t, std::uint64_t> rank_by_step(const Unit& unit) {
  return {0, checkpoint::step_in(name_of(unit)).value_or(0)};
}

std::pair<std::int64_t, std::uint64_t> rank_by_time(const Unit& unit) {
  std::int64_t last_write = 0;
  for (const Member& member : unit.members) {
    if (member.file) last_write = std::max(last_write, member.entry.mtime_ns);
  }
  return {last_write, rank_by_step(unit).second};
}

std::uint32_t newest_revision(const Unit& unit) {
  std::uint32_t revision = 0;
  for (const Member& member : unit.members) revision = std::max(revision, member.entry.revision);
  return revision;
}

bool is_removable_kind(const Unit& unit) {
  // A checkpoint that is itself the watched folder stays, and so does one that the trainer saves over.
  if (fs::parent_of(unit.top().path).empty() || checkpoint::is_rewritten(name_of(unit))) return false;
  return unit.notes->declared || (unit.is_checkpoint() && checkpoint::is_certain_name(name_of(unit)));
}

/// The paths that links and pointer files lead to.
std::vector<std::string> find_targets(const ChangeTracker::Units& units, SourceDisk& disk) {
  std::vector<std::string> targets;
  for (const auto& [path, unit] : units) {
    if (unit.top().kind == EntryKind::file && checkpoint::is_pointer(name_of(unit))) {
      targets.push_back(fs::join(fs::parent_of(path), disk.name_in(path)));
    }
    for (const Member& member : unit.members) {
      if (member.entry.kind != EntryKind::link || unit.state == Unit::State::lost) continue;
      const std::optional<std::string> target = path_named_by(member.entry.path, member.entry.target());
      if (target && *target != path && !fs::is_beneath(*target, path)) targets.push_back(*target);
    }
  }
  return targets;
}

/// TensorFlow's pointer names `ckpt-5` for `ckpt-5.index` and its data.
bool leads_to(std::string_view target, const std::string& path) {
  return target == path || fs::is_beneath(target, path) || path.starts_with(cat(target, '.'));
}

/// `epoch=*-step=*.ckpt` of `run/epoch=1-step=20.ckpt`, and `run/[0-9]*` of `run/20`.
std::string glob_for(std::string_view path) {
  std::string glob;
  for (const char letter : fs::name_of(path)) {
    const bool is_digit = letter >= '0' && letter <= '9';
    if (!is_digit || !glob.ends_with('*')) glob += is_digit ? '*' : letter;
  }
  return glob == "*" ? fs::join(fs::name_of(fs::parent_of(path)), "[0-9]*") : glob;
}

}  // namespace

std::vector<const Unit*> Retention::choose(const ChangeTracker::Units& units, const BestIn& best_in, SourceDisk& disk) {
  std::map<std::string_view, std::vector<const Unit*>> runs;
  for (const auto& [path, unit] : units) {
    const bool at_rest = unit.state == Unit::State::ready || unit.state == Unit::State::sending;
    if (at_rest && !unit.hidden && is_removable_kind(unit)) runs[fs::parent_of(path)].push_back(&unit);
  }
  const std::vector<std::string> targets = find_targets(units, disk);
  std::vector<const Unit*> chosen;
  for (const auto& [folder, run] : runs) {
    // The highest step is not the live one if the trainer began again among an earlier run's checkpoints.
    std::set<const Unit*> spared;
    std::pair<Best, Best>& best = best_[std::string(folder)];
    spare(run, rank_by_step, best.first, best_in, spared);
    spare(run, rank_by_time, best.second, best_in, spared);
    std::copy_if(run.begin(), run.end(), std::back_inserter(chosen), [&](const Unit* unit) {
      const auto is_target = [&](const std::string& target) { return leads_to(target, unit->top().path); };
      return !unit->is_owed() && !spared.contains(unit) && std::none_of(targets.begin(), targets.end(), is_target);
    });
  }
  return chosen;
}

/// Adds the newest checkpoints by one measure of age, and the one that the newest records as best.
void Retention::spare(std::vector<const Unit*> run, Rank (*rank)(const Unit&), Best& best, const BestIn& best_in,
                      std::set<const Unit*>& spared) const {
  std::sort(run.begin(), run.end(), [&](const Unit* a, const Unit* b) { return rank(*a) > rank(*b); });
  const Unit& newest = *run.front();
  if (rank(newest) >= best.as_of && newest_revision(newest) != best.as_of_revision) {
    const std::optional<std::string> name = best_in(newest);
    if (!name) return spared.insert(run.begin(), run.end());
    best = {*name, rank(newest), newest_revision(newest)};
  }
  // Those still to go do not count, so the last one that arrived stays as the base for their differences. Files that
  // share a step are one checkpoint.
  std::set<std::string> kept;
  for (const Unit* unit : run) {
    const std::optional<std::uint64_t> step = checkpoint::step_in(name_of(*unit));
    const std::string key = step && !unit->is_checkpoint() ? cat(*step) : unit->top().path;
    if (!unit->is_owed() && kept.size() < keep_last_) kept.insert(key);
    const bool is_best =
        name_of(*unit) == best.name || (!step && name_of(*unit).find("best") != std::string_view::npos);
    if (kept.contains(key) || is_best) spared.insert(unit);
  }
}

std::set<std::string> find_undeclared_series(const ChangeTracker::Units& units) {
  std::set<std::string> seen;
  std::set<std::string> series;
  for (const auto& [path, unit] : units) {
    const bool looks_like_one =
        unit.is_checkpoint() || (!unit.top().is_folder() && checkpoint::step_of_file(name_of(unit)));
    if (!looks_like_one || !unit.is_offered() || is_removable_kind(unit)) continue;
    if (!seen.insert(fs::join(fs::parent_of(path), glob_for(path))).second) series.insert(glob_for(path));
  }
  return series;
}

const Member* find_unconfirmed(const Unit& unit) {
  const auto found = std::find_if(unit.members.begin(), unit.members.end(),
                                  [](const Member& member) { return member.answer != Answer::confirmed; });
  return found == unit.members.end() ? nullptr : &*found;
}

}  // namespace ptx::sender
