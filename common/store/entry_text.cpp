#include "common/store/entry_text.hpp"

#include <array>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/store/number.hpp"

namespace ptx::store {
namespace {

/// A stored reason is known by how it starts. The first that fits counts.
struct Start {
  std::string_view text;
  Reason code;
  bool may_hide_files = false;
};

constexpr auto kStarts = std::to_array<Start>({
    {"the folder could not be listed", Reason::unlisted, true},
    {"the source cannot examine it", Reason::unreadable, true},
    {"the source cannot ", Reason::unreadable},
    {"it is a ", Reason::never_sent},
    {"it was deleted or renamed at the source", Reason::vanished},
    {"it was deleted at the source before it could be sent", Reason::deleted_unsent},
    {"it kept changing while it was being sent", Reason::changing},
    {"its save has not finished", Reason::unfinished},
    {"it cannot go whole without ", Reason::held_back},
    {"it was not uploaded: ", Reason::not_uploaded},
});
/// Goes before any other reason whose entry may hide files.
constexpr std::string_view kHiding = "the folder could not be listed for sending: ";
constexpr std::string_view kBest = "best=";
constexpr std::string_view kRow = "row=";
constexpr std::string_view kTarget = "to=";
constexpr std::string_view kHoles = "holes=";

bool has_problem(EntryKind kind, bool has_content) {
  return kind == EntryKind::skipped || (kind == EntryKind::file && !has_content);
}

Problem problem_in(std::string_view text) {
  const bool is_hiding = text.starts_with(kHiding);
  if (is_hiding) text.remove_prefix(kHiding.size());
  for (const Start& start : kStarts) {
    if (text.starts_with(start.text))
      return {start.code, printable_start(text, kMostPathBytes), is_hiding || start.may_hide_files};
  }
  return {Reason::other, printable_start(text, kMostPathBytes), is_hiding};
}

}  // namespace

std::string stored_text_of(const Entry& entry, bool has_content) {
  const Extras& extras = *entry.extras;
  if (entry.kind == EntryKind::link) return extras.target;
  if (has_problem(entry.kind, has_content)) {
    const bool needs_start = extras.problem.may_hide_files && !problem_in(extras.problem.text).may_hide_files;
    return printable_start(cat(needs_start ? kHiding : "", extras.problem.text), kMostPathBytes);
  }
  std::string text;
  if (has_only_notes(entry)) {
    if (entry.save->is_deletable) text = "declared";
    if (entry.save->fault != Save::Fault::none) text = fs::join(text, "unfinished");
    for (const std::string& best : entry.save->best) text = fs::join(text, cat(kBest, best));
  } else if (entry.save) {
    Bytes row;
    BinaryWriter out(row);
    out.byte(static_cast<std::uint8_t>(entry.role));
    entry.save->encode(out);
    // One that does not fit is built again by its reader.
    if (row.size() < kMostPathBytes / 3) text = cat(kRow, to_hex(row));
  }
  if (!extras.target.empty()) text = fs::join(text, cat(kTarget, extras.target));
  if (extras.holes != 0) text = fs::join(text, cat(kHoles, extras.holes));
  return text;
}

void read_stored_text(std::string_view text, bool has_content, Entry& entry) {
  if (entry.kind == EntryKind::link) return entry.extras.set(&Extras::target, std::string(text));
  if (has_problem(entry.kind, has_content) && (entry.kind == EntryKind::skipped || !text.empty()))
    return entry.extras.set(&Extras::problem, problem_in(text));
  // No release stored a file's first version.
  Save row;
  while (!text.empty()) {
    const std::string_view note = fs::take_component(text);
    if (note == "declared") row.is_deletable = true;
    if (note == "unfinished") row.fault = Save::Fault::incomplete;
    if (note.starts_with(kBest)) row.best = {std::string(note.substr(kBest.size()))};
    if (note.starts_with(kTarget)) entry.extras.set(&Extras::target, std::string(note.substr(kTarget.size())));
    if (note.starts_with(kHoles))
      entry.extras.set(&Extras::holes, parse_number(note.substr(kHoles.size())).value_or(0));
    if (!note.starts_with(kRow)) continue;
    const Bytes bytes = from_hex(note.substr(kRow.size())).value_or(Bytes());
    BinaryReader in(bytes, "the record of a save");
    entry.role = static_cast<Role>(in.byte(static_cast<std::uint8_t>(Role::marker)));
    row = Save::decode(in);
  }
  if (row != Save()) entry.save = SharedSave(std::move(row));
}

}  // namespace ptx::store
