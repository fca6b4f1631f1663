#include "sender/removal/removal_choice.hpp"

#include <algorithm>

#include "common/checkpoint/retention.hpp"

namespace ptx::sender {

RemovalChoice::Choice RemovalChoice::choose(const ChangeTracker& tracker) {
  std::vector<Entry> entries = tracker.saves_at_source();
  const std::size_t at_source = entries.size();
  for (const auto& [run, row] : last_chosen_)
    entries.push_back({.path = row->path(), .kind = EntryKind::folder, .save = row});
  const auto units_of = [&](const checkpoint::RankedSave& save) {
    std::vector<const Unit*> units;
    for (const EntryIndex index : save.members) {
      const Unit* unit = index < at_source ? tracker.unit_with(entries[index].path) : nullptr;
      if (unit != nullptr && (units.empty() || units.back() != unit)) units.push_back(unit);
    }
    return units;
  };
  // One that is still to go does not count, so the last that arrived stays as the base for its differences.
  const auto is_answered = [&](const checkpoint::RankedSave& save) {
    const std::vector<const Unit*> units = units_of(save);
    // A part is confirmed only once the store has the others too.
    const auto is_open = [&](const Unit* unit) {
      return unit->is_owed() || (save.row->part.count > 1 && find_unconfirmed(*unit) != nullptr);
    };
    return !units.empty() && std::none_of(units.begin(), units.end(), is_open);
  };

  Choice choice;
  for (const checkpoint::Run& run : checkpoint::read_table(entries).runs) {
    const std::vector<checkpoint::Keep> answers = checkpoint::decide_retention(run, entries, keep_last_, is_answered);
    if (std::optional<Notice> warning = checkpoint::explain_retention(run, entries, answers))
      choice.warnings.push_back(*std::move(warning));
    for (std::size_t place = 0; place < answers.size(); ++place) {
      const checkpoint::RankedSave& save = run.saves[place];
      if (answers[place] != checkpoint::Keep::no) continue;
      choice.saves.push_back(units_of(save));
      if (!save.summary.latest || save.row->best.empty()) continue;
      Save remembered = *save.row;
      remembered.files = 0;
      last_chosen_[run.folder] = SharedSave(std::move(remembered));
    }
  }
  return choice;
}

const Member* find_unconfirmed(const Unit& unit) {
  const auto found = std::find_if(unit.members.begin(), unit.members.end(),
                                  [](const Member& member) { return member.answer != Answer::confirmed; });
  return found == unit.members.end() ? nullptr : &*found;
}

}  // namespace ptx::sender
