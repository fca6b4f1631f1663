#include "sender/removal/retention.hpp"

#include <algorithm>

#include "common/fs/path.hpp"

namespace ptx::sender {
namespace {

std::string_view name_of(const Unit& unit) { return fs::name_of(unit.top().path); }

std::pair<std::int64_t, std::uint64_t> rank_by_step(const Unit& unit) {
  return {0, checkpoint::step_of_folder(name_of(unit)).value_or(0)};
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

}  // namespace

std::vector<const Unit*> Retention::choose(const ChangeTracker::Units& units, const BestIn& best_in) {
  std::map<std::string_view, std::vector<const Unit*>> runs;
  for (const auto& [path, unit] : units) {
    const bool at_rest = unit.state == Unit::State::ready || unit.state == Unit::State::sending;
    // A checkpoint that is itself the watched folder stays.
    if (!unit.is_checkpoint() || !at_rest || unit.hidden || fs::parent_of(path).empty()) continue;
    if (checkpoint::is_certain_name(name_of(unit))) runs[fs::parent_of(path)].push_back(&unit);
  }
  std::vector<const Unit*> chosen;
  for (const auto& [folder, run] : runs) {
    // The highest step is not the live one if the trainer began again among an earlier run's checkpoints.
    std::vector<std::string> spared;
    std::pair<Best, Best>& best = best_[std::string(folder)];
    spare(run, rank_by_step, best.first, best_in, spared);
    spare(run, rank_by_time, best.second, best_in, spared);
    std::copy_if(run.begin(), run.end(), std::back_inserter(chosen), [&](const Unit* unit) {
      return !unit->is_owed() && std::find(spared.begin(), spared.end(), name_of(*unit)) == spared.end();
    });
  }
  return chosen;
}

/// Adds the names of the newest checkpoints by one measure of age, and of the one that the newest records as best.
void Retention::spare(std::vector<const Unit*> run, Rank (*rank)(const Unit&), Best& best, const BestIn& best_in,
                      std::vector<std::string>& spared) const {
  std::sort(run.begin(), run.end(), [&](const Unit* a, const Unit* b) { return rank(*a) > rank(*b); });
  const Unit& newest = *run.front();
  if (rank(newest) >= best.as_of && newest_revision(newest) != best.as_of_revision) {
    best = {best_in(newest), rank(newest), newest_revision(newest)};
  }
  spared.push_back(best.name);
  // Those still to go do not count, so the last one that arrived stays as the base for their differences.
  std::size_t kept = 0;
  for (const Unit* unit : run) {
    if (!unit->is_owed() && kept++ < keep_last_) spared.emplace_back(name_of(*unit));
  }
}

const Member* find_unconfirmed(const Unit& unit) {
  const auto found = std::find_if(unit.members.begin(), unit.members.end(),
                                  [](const Member& member) { return member.answer != Answer::confirmed; });
  return found == unit.members.end() ? nullptr : &*found;
}

}  // namespace ptx::sender
