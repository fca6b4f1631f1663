#include "sender/source/unit.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/checkpoint/markers.hpp"
#include "common/fs/path.hpp"

namespace ptx::sender {

bool Unit::is_owed() const { return std::any_of(members.begin(), members.end(), std::mem_fn(&Member::is_owed)); }

bool Unit::is_in_flight() const {
  return is_held() && is_owed() && std::none_of(members.begin(), members.end(), [](const Member& member) {
           return member.trouble().has_value();
         });
}

std::string_view Unit::marker_name(std::string_view ready_file) const {
  if (!is_checkpoint()) return {};
  if (ready_file != checkpoint::kTrainerState) return ready_file;
  return layout->marker_is_optional && find(layout->marker) == nullptr ? std::string_view() : layout->marker;
}

const Member* Unit::find(std::string_view name) const {
  const std::string path = fs::join(top().path, name);
  const auto found =
      std::find_if(members.begin(), members.end(), [&](const Member& m) { return m.entry.path == path; });
  return found == members.end() ? nullptr : &*found;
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
  return skipped_entry(top().path, std::move(why));
}

Problem cannot_go_without(std::string_view path, const Problem& problem) {
  return {Reason::held_back, cat("it cannot go whole without ", quote(fs::name_of(path)), ": ", problem.text)};
}

std::vector<Unit> split_into_units(Scan scan, bool drops_temporaries,
                                   const std::function<const checkpoint::Layout*(std::string_view)>& known_layout) {
  std::vector<const checkpoint::Layout*> layouts(scan.entries.size());
  const checkpoint::Folders folders(scan.entries);
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    if (!scan.entries[i].is_folder()) continue;
    layouts[i] = folders.layout_at(scan.entries[i].path);
    if (layouts[i] == nullptr && known_layout) layouts[i] = known_layout(scan.entries[i].path);
  }
  std::vector<Unit> units;
  std::string temporary;
  for (std::size_t i = 0; i < layouts.size(); ++i) {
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
    if (!inside) units.emplace_back().layout = layouts[i];
    units.back().members.push_back({std::move(entry), std::move(scan.files[i])});
  }
  return units;
}

}  // namespace ptx::sender
