#include "common/store/migrate/old_format.hpp"

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/store/number.hpp"

namespace ptx::store::migrate {
namespace {

constexpr unsigned kWithContent = 1;
constexpr unsigned kPending = 2;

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
    {"", Reason::other},
});

void read_notes(std::string_view text, OldFile& file) {
  while (!text.empty()) {
    std::string_view note = fs::take_component(text);
    const auto take = [&](std::string_view key) {
      return note.starts_with(key) && (note.remove_prefix(key.size()), true);
    };
    file.is_declared = file.is_declared || note == "declared";
    file.is_unfinished = file.is_unfinished || note == "unfinished";
    if (take("best=")) {
      file.best = note;
    } else if (take("holes=")) {
      file.entry.extras.set(&Extras::holes, std::min(parse_number(note).value_or(0), file.entry.size));
    }
  }
}

/// From the kind to the detail, which both formats share. Returns whether content follows.
bool read_entry(BinaryReader& in, OldFile& file) {
  Entry& entry = file.entry;
  entry.kind = static_cast<EntryKind>(in.byte(static_cast<std::uint8_t>(EntryKind::checkpoint)));
  const std::uint64_t flags = in.number(15);
  const bool has_content = (flags & kWithContent) != 0;
  file.is_pending = (flags & kPending) != 0;
  entry.mode = static_cast<std::uint16_t>(in.number(07777) & 0777U);
  entry.size = in.number();
  entry.mtime_ns = in.signed_number();
  const std::string_view detail = in.text(kMostPathBytes);
  if (entry.kind == EntryKind::link) entry.extras.set(&Extras::target, std::string(detail));
  check_entry(in, entry, has_content);
  if (has_content || entry.is_folder()) {
    read_notes(detail, file);
  } else if (entry.kind != EntryKind::link && !file.is_pending) {
    const std::string_view text = detail.empty() ? "it was not uploaded: its sender lost it" : detail;
    const Start& start =
        *std::find_if(kStarts.begin(), kStarts.end(), [&](const Start& one) { return text.starts_with(one.text); });
    entry = skipped_entry(entry.path, {start.code, printable_start(text, kMostPathBytes), start.may_hide_files});
  }
  return has_content;
}

void read_manifest_content(BinaryReader& in, OldFile& file) {
  Content& content = file.content.emplace(Content{cat(in.number()), in.number32(), in.number32(), file.entry.size});
  if (!is_valid_chunk_size(content.chunk_size)) in.reject("it has an impossible chunk size");
  if (file.chunk_count() > in.remaining() / sizeof(Hash)) in.reject("it ends early");
  ChunkTable table{std::vector<Hash>(file.chunk_count())};
  for (Hash& hash : table.hashes) in.fill(hash);
  content.fingerprint = fingerprint_of(table.hashes);
  content.id = hash_of(bytes_of(cat(text_of(content.fingerprint), file.entry.path)));
  content.table = std::make_shared<const ChunkTable>(std::move(table));
}

}  // namespace

void read_manifest(ByteView bytes, OldState& state) {
  BinaryReader in(bytes, "the manifest");
  read_start(in, "PTXM", 1);
  in.fill(state.id);
  state.phase = static_cast<Phase>(in.byte(static_cast<std::uint8_t>(Phase::finished)));
  std::string last;
  for (std::uint64_t left = in.number(kMostEntries); left > 0; --left) {
    OldFile file;
    file.entry.path = in.text(kMostPathBytes);
    if (read_entry(in, file)) read_manifest_content(in, file);
    if (file.entry.path <= last) in.reject("its paths are repeated or out of order");
    last = file.entry.path;
    state.files[last] = std::move(file);
  }
  if (in.remaining() != 0) in.reject("bytes follow its end");
}

OldLabel decode_old_label(const LabelledName& name, const std::optional<Seal>& seal) {
  constexpr std::uint8_t kNoPhase = 3;
  constexpr unsigned kEndsGroup = 2;
  const Bytes bytes = name.open(seal);
  BinaryReader in(bytes, "its name");
  read_start(in, "", 1);
  OldLabel label;
  if (const std::uint8_t phase = in.byte(kNoPhase); phase != kNoPhase) label.phase = static_cast<Phase>(phase);
  label.ends_group = (in.number() & kEndsGroup) != 0;
  in.raw(sizeof(Tag));  // A nonce.
  in.fill(label.group);
  return label;
}

void read_part(MutableByteView bytes, std::string_view name, const Tag& group, const std::optional<Seal>& seal,
               OldState& state) {
  BinaryReader in(unprotect(bytes, "part", bytes_of(name), seal), "the index");
  read_start(in, "PTXI", 1);
  RunId id;
  in.fill(id);
  if (state.id == RunId() || id < state.id) state.id = id;
  in.number();  // When the last watch ended.
  state.groups = in.number();
  state.paths[group] = in.number();
  for (std::uint64_t left = in.number(kMostEntries); left > 0; --left) {
    OldFile file;
    file.entry.path = in.text(kMostPathBytes);
    file.group = group;
    file.stamp = in.number();
    file.state = static_cast<OldFile::State>(in.byte(static_cast<std::uint8_t>(OldFile::State::removed)));
    if (file.state != OldFile::State::removed && read_entry(in, file)) read_content(in, file, seal.has_value(), true);
    OldFile& known = state.files[file.entry.path];
    if (file.stamp >= known.stamp) known = std::move(file);
  }
  if (in.remaining() != 0) in.reject("bytes follow its end");
}

}  // namespace ptx::store::migrate
