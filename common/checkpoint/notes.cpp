#include "common/checkpoint/notes.hpp"

#include <charconv>
#include "common/base/text.hpp"
#include "common/checkpoint/layout.hpp"
#include "common/fs/path.hpp"
#include "common/model/filter.hpp"

namespace ptx::checkpoint {
namespace {

constexpr std::string_view kBest = "best=";
constexpr std::string_view kFirstVersion = "was=";
constexpr std::string_view kHoles = "holes=";

bool takes_notes(const Entry& entry) { return entry.kind == EntryKind::file || entry.is_folder(); }

}  // namespace

Notes Notes::of(const Entry& entry) {
  Notes notes;
  for (std::string_view rest = takes_notes(entry) ? std::string_view(entry.detail) : ""; !rest.empty();) {
    const std::string_view note = fs::take_component(rest);
    if (note == "declared") notes.declared = true;
    if (note == "finished" || note == "unfinished") notes.finished = note == "finished";
    if (note.starts_with(kBest)) notes.best = note.substr(kBest.size());
    if (note.starts_with(kFirstVersion)) notes.first_version = note.substr(kFirstVersion.size());
    if (note.starts_with(kHoles)) std::from_chars(note.data() + kHoles.size(), note.data() + note.size(), notes.holes);
  }
  return notes;
}

void Notes::write_to(Entry& entry) const {
  if (!takes_notes(entry)) return;
  std::string& text = entry.detail = declared ? "declared" : "";
  if (finished) text = fs::join(text, *finished ? "finished" : "unfinished");
  if (!best.empty() && best.size() <= kMostNameBytes) text = fs::join(text, cat(kBest, best));
  if (!first_version.empty()) text = fs::join(text, cat(kFirstVersion, first_version));
  if (holes != 0) text = fs::join(text, cat(kHoles, holes));
}

void declare_checkpoints(std::span<Entry> entries, const std::vector<std::string>& globs) {
  if (globs.empty()) return;
  const Filter filter(globs, {});
  for (Entry& entry : entries) {
    const std::string_view name = fs::name_of(entry.path);
    const std::string_view parent = fs::parent_of(entry.path);
    if (!filter.wants(entry.path) || (!parent.empty() && filter.wants(parent))) continue;
    if (!entry.is_folder() && (is_log(name) || is_pointer(name))) continue;
    Notes notes = Notes::of(entry);
    notes.declared = true;
    notes.write_to(entry);
  }
}

}  // namespace ptx::checkpoint
