#include "sender/source/unit.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"

namespace ptx::sender {

bool Unit::is_owed() const { return std::any_of(members.begin(), members.end(), std::mem_fn(&Member::is_owed)); }

bool Unit::is_in_flight() const {
  return is_left_open() && is_owed() && std::none_of(members.begin(), members.end(), [](const Member& member) {
           return member.trouble().has_value();
         });
}

bool Unit::is_as_declared() const {
  return save && save->is_declared && std::all_of(members.begin(), members.end(), [this](const Member& member) {
           return !member.file || member.entry.mtime_ns <= save->time_ns;
         });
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
  Problem why = hindrance.text.empty() ? kChanged.problem : Problem{hindrance.code, hindrance.text};
  if (state == State::unfinished) why.text = "its save has not finished: it " + why.text;
  why.may_hide_files = is_checkpoint();
  return skipped_entry(top(), std::move(why));
}

Problem cannot_go_without(std::string_view path, const Problem& problem) {
  return {Reason::held_back, cat("it cannot go whole without ", quote(fs::name_of(path)), ": ", problem.text)};
}

std::vector<Unit> split_into_units(Scan scan, bool drops_temporaries,
                                   const std::function<SharedSave(std::string_view)>& known_row) {
  std::vector<Unit> units;
  std::string temporary;
  for (std::size_t i = 0; i < scan.entries.size(); ++i) {
    Entry& entry = scan.entries[i];
    const bool inside =
        !units.empty() && units.back().is_checkpoint() && fs::is_beneath(entry.path, units.back().top().path);
    const bool beneath_temporary = !temporary.empty() && fs::is_beneath(entry.path, temporary);
    const bool is_root = fs::parent_of(entry.path).empty();
    if (beneath_temporary || (drops_temporaries && !is_root && checkpoint::is_temporary(fs::name_of(entry.path)))) {
      if (!beneath_temporary) temporary = entry.path;
      if (!inside) continue;
      Hash& state = units.back().temporaries;
      state = hash_of(bytes_of(cat(text_of(state), entry.size, ' ', entry.mtime_ns)));
      continue;
    }
    if (!inside)
      units.emplace_back().save = entry.save || !entry.is_folder() || !known_row ? entry.save : known_row(entry.path);
    units.back().members.push_back({std::move(entry), std::move(scan.files[i])});
  }
  return units;
}

}  // namespace ptx::sender
