#include "sender/source/unit.hpp"

#include <map>
#include <tuple>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/model/filter.hpp"
#include "sender/source/trainer.hpp"

namespace ptx::sender {

bool Unit::has_file(std::string_view name) const {
  const std::string path = fs::join(top().path, name);
  return std::any_of(members.begin(), members.end(), [&](const Member& member) { return member.entry.path == path; });
}

bool Unit::has_trouble() const {
  return std::any_of(members.begin(), members.end(),
                     [](const Member& member) { return !member.answered && member.file && member.file->trouble(); });
}

std::string Unit::find_read_error() const {
  for (const Member& member : members) {
    const std::optional<Trouble> trouble = member.file && !member.answered ? member.file->trouble() : std::nullopt;
    if (!trouble || !trouble->disk_may_recover) continue;
    return is_checkpoint() ? cannot_go_without(member.entry.path, trouble->reason) : trouble->reason;
  }
  return "";
}

std::int64_t Unit::last_write_ns() const {
  std::int64_t last = 0;
  for (const Member& member : members) {
    last = std::max({last, member.entry.mtime_ns, member.file ? member.file->listed().ctime_ns : 0});
  }
  return last;
}

Entry Unit::stand_in() const {
  if (top().kind == EntryKind::skipped) return top();
  std::string why = read_error.empty() ? kChanged.reason : read_error;
  if (is_beyond_help()) why = hindrance;
  // This start tells a receiver that its --include might have matched something inside.
  return skipped_entry(top().path, is_checkpoint() ? cat(kUnlistedFolder, " for sending: ", why) : why);
}

std::string cannot_go_without(std::string_view path, std::string_view reason) {
  return cat("it cannot go whole without ", quote(fs::name_of(path)), ": ", reason);
}

void put_in_sending_order(std::vector<const Unit*>& units) {
  // Checkpoints go by their step, which copying a run does not disturb, and whole runs by their latest write.
  std::map<std::string_view, std::int64_t> run_times;
  for (const Unit* unit : units) {
    if (!unit->is_checkpoint()) continue;
    std::int64_t& time = run_times[fs::parent_of(unit->top().path)];
    time = std::max(time, unit->last_write_ns());
  }
  const auto precedence = [&](const Unit* unit) -> std::tuple<int, std::int64_t, std::uint64_t> {
    const Entry& top = unit->top();
    if (top.kind == EntryKind::folder) return {2, 0, 0};
    if (!unit->is_checkpoint()) return {0, top.mtime_ns, 0};
    return {1, run_times[fs::parent_of(top.path)], checkpoint_step(fs::name_of(top.path)).value()};
  };
  std::sort(units.begin(), units.end(), [&](const Unit* a, const Unit* b) {
    return precedence(a) != precedence(b) ? precedence(a) > precedence(b) : a->top().path < b->top().path;
  });
}

}  // namespace ptx::sender
