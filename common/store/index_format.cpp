#include "common/store/index_format.hpp"

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "common/store/entry_text.hpp"
#include "common/store/number.hpp"

namespace ptx::store {
namespace {

constexpr std::string_view kPartMagic = "PTXI";
constexpr std::string_view kTableMagic = "PTXT";
constexpr std::uint8_t kFormatVersion = 1;
constexpr std::size_t kStampDigits = 12;
constexpr std::size_t kMostVersionBytes = 1024;
constexpr std::uint8_t kNoPhase = 3;

// The flags of a label.
constexpr unsigned kHasStep = 1;
constexpr unsigned kEndsGroup = 2;
// The flags of a record.
constexpr unsigned kHasContent = 1;
constexpr unsigned kPending = 2;
constexpr unsigned kWatched = 4;
constexpr unsigned kClaimed = 8;

/// Adds what binds `message` to its `place` and shows damage.
Bytes protect(Bytes message, std::string_view purpose, ByteView place, const std::optional<Seal>& seal) {
  if (!seal) {
    append(message, hash_of(bytes_of(cat(text_of(hash_of(message)), text_of(place)))));
    return message;
  }
  Bytes sealed;
  seal->box(purpose, place).seal(message, sealed);
  return sealed;
}

ByteView unprotect(MutableByteView bytes, std::string_view purpose, ByteView place, const std::optional<Seal>& seal) {
  if (seal) {
    if (const std::optional<ByteView> message = seal->box(purpose, place).open(bytes)) return *message;
  } else if (bytes.size() >= sizeof(Hash)) {
    const ByteView message = bytes.first(bytes.size() - sizeof(Hash));
    if (text_of(bytes).ends_with(text_of(hash_of(bytes_of(cat(text_of(hash_of(message)), text_of(place)))))))
      return message;
  }
  throw Malformed("it was changed, cut short or put in another's place");
}

Bytes start_with(std::string_view magic) {
  Bytes bytes(magic.begin(), magic.end());
  bytes.push_back(kFormatVersion);
  return bytes;
}

void read_version(BinaryReader& in) {
  if (const unsigned version = in.byte(); version != kFormatVersion) {
    throw Malformed(cat("it has format ", version, ", which this ptx cannot read. Upgrade ptx here"));
  }
}

void read_start(BinaryReader& in, std::string_view magic) {
  if (text_of(in.raw(magic.size())) != magic) in.reject("ptx did not write it");
  read_version(in);
}

void write_table(BinaryWriter& out, const ChunkTable& table) {
  for (const Hash& hash : table.hashes) out.raw(hash);
  std::uint64_t start = 0;
  for (const std::uint64_t end : table.frame_ends) out.number(end - std::exchange(start, end));
}

ChunkTable read_table(BinaryReader& in, const Record& record, bool is_sealed) {
  const Content& content = *record.content;
  if (record.chunk_count() > in.remaining() / sizeof(Hash)) in.reject("it ends early");
  ChunkTable table{std::vector<Hash>(record.chunk_count()),
                   std::vector<std::uint64_t>(is_sealed ? record.chunk_count() : 0)};
  for (Hash& hash : table.hashes) in.fill(hash);
  std::uint64_t size = is_sealed ? 0 : record.entry.size;
  for (std::uint64_t& end : table.frame_ends) {
    const std::uint64_t frame = in.number(content.chunk_size + Frames::kOverhead);
    if (frame < Frames::kOverhead) in.reject("a frame is too short");
    end = size += frame;
  }
  if (size != content.size || fingerprint_of(table.hashes) != content.fingerprint)
    in.reject("a table is not its file's");
  return table;
}

void write_change(BinaryWriter& out, const Change& change) {
  const Record& record = change.record;
  out.text(record.entry.path);
  out.number(change.stamp);
  out.byte(static_cast<std::uint8_t>(change.state));
  if (change.state == Change::State::removed) return;
  out.byte(static_cast<std::uint8_t>(record.entry.kind));
  out.number((record.content ? kHasContent : 0) | (record.pending ? kPending : 0) | (record.watched ? kWatched : 0) |
             (record.claimed ? kClaimed : 0));
  out.number(record.entry.mode);
  out.number(record.entry.size);
  out.signed_number(record.entry.mtime_ns);
  out.text(stored_text_of(record.entry, record.content.has_value()));
  if (!record.content) return;
  const Content& content = *record.content;
  out.text(content.version);
  out.number(content.crc32c);
  out.number(content.chunk_size);
  out.number(content.size);
  out.raw(content.fingerprint);
  out.raw(content.id);
  if (!record.has_table_apart()) write_table(out, *content.table);
}

void read_content(BinaryReader& in, Record& record, bool is_sealed) {
  Content& content = record.content.emplace(
      Content{std::string(in.text(kMostVersionBytes)), in.number32(), in.number32(), in.number()});
  in.fill(content.fingerprint);
  in.fill(content.id);
  if (!is_valid_chunk_size(content.chunk_size)) in.reject("it has an impossible chunk size");
  if (!is_sealed && content.size != record.entry.size) in.reject("a file and its object differ in size");
  if (!record.has_table_apart()) content.table = std::make_shared<const ChunkTable>(read_table(in, record, is_sealed));
}

Change read_change(BinaryReader& in, bool is_sealed) {
  Change change;
  Record& record = change.record;
  Entry& entry = record.entry;
  entry.path = in.text(kMostPathBytes);
  change.stamp = in.number();
  change.state = static_cast<Change::State>(in.byte(static_cast<std::uint8_t>(Change::State::removed)));
  std::uint64_t flags = 0;
  if (change.state != Change::State::removed) {
    entry.kind = static_cast<EntryKind>(in.byte(static_cast<std::uint8_t>(EntryKind::checkpoint)));
    flags = in.number(kHasContent | kPending | kWatched | kClaimed);
    entry.mode = static_cast<std::uint16_t>(in.number(0777));
    entry.size = in.number();
    entry.mtime_ns = in.signed_number();
    read_stored_text(in.text(kMostPathBytes), (flags & kHasContent) != 0, entry);
  }
  record.pending = (flags & kPending) != 0;
  record.watched = (flags & kWatched) != 0;
  record.claimed = (flags & kClaimed) != 0;
  check_entry(in, entry, (flags & kHasContent) != 0);
  if ((flags & kHasContent) != 0) read_content(in, record, is_sealed);
  return change;
}

}  // namespace

GroupId group_id_of(std::string_view path) {
  GroupId id;
  std::copy_n(hash_of(bytes_of(path)).begin(), id.size(), id.begin());
  return id;
}

PartKind kind_of_part(std::string_view name) {
  if (name.size() < kStampDigits + 2 || !parse_number(name.substr(0, kStampDigits), 16)) return PartKind::none;
  const std::string_view mark = name.substr(kStampDigits, 2);
  if (!from_hex(name.substr(kStampDigits + 2))) return PartKind::none;
  if (mark == "-p") return PartKind::plain;
  return mark == "-s" ? PartKind::sealed : PartKind::none;
}

std::string name_before(Stamp stamp) {
  Bytes bytes;
  for (std::size_t left = kStampDigits / 2; left > 0; --left)
    bytes.push_back(static_cast<std::uint8_t>(stamp >> (8 * (left - 1))));
  return to_hex(bytes);
}

std::string encode_label(const Label& label, const std::optional<Seal>& seal) {
  Bytes bytes{kFormatVersion};
  BinaryWriter out(bytes);
  out.byte(label.phase ? static_cast<std::uint8_t>(*label.phase) : kNoPhase);
  out.number((label.step ? kHasStep : 0) | (label.ends_group ? kEndsGroup : 0));
  out.raw(label.nonce);
  out.raw(label.group);
  out.raw(label.run);
  // Of a fixed length, so that a sealed label's says nothing.
  for (unsigned shift = 64; shift > 0; shift -= 8)
    out.byte(static_cast<std::uint8_t>(label.step.value_or(0) >> (shift - 8)));
  const std::string stamp = name_before(label.stamp);
  return cat(stamp, seal ? "-s" : "-p", to_hex(seal ? protect(bytes, "label", bytes_of(stamp), seal) : bytes));
}

bool opens_label(std::string_view name, const Seal& seal) {
  if (kind_of_part(name) != PartKind::sealed) return false;
  Bytes bytes = from_hex(name.substr(kStampDigits + 2)).value();
  return seal.box("label", bytes_of(name.substr(0, kStampDigits))).open(bytes).has_value();
}

Label decode_label(std::string_view name, const std::optional<Seal>& seal) {
  if (kind_of_part(name) != (seal ? PartKind::sealed : PartKind::plain))
    throw Malformed("it is not sealed as the others are");
  const std::string_view stamp = name.substr(0, kStampDigits);
  Bytes bytes = from_hex(name.substr(kStampDigits + 2)).value();
  BinaryReader in(seal ? unprotect(bytes, "label", bytes_of(stamp), seal) : bytes, "its name");
  read_version(in);
  Label label{.stamp = parse_number(stamp, 16).value()};
  if (const std::uint8_t phase = in.byte(kNoPhase); phase != kNoPhase) label.phase = static_cast<WatchPhase>(phase);
  const std::uint64_t flags = in.number(kHasStep | kEndsGroup);
  label.ends_group = (flags & kEndsGroup) != 0;
  in.fill(label.nonce);
  in.fill(label.group);
  in.fill(label.run);
  std::uint64_t step = 0;
  for (const std::uint8_t byte : in.raw(sizeof step)) step = (step << 8U) | byte;
  if ((flags & kHasStep) != 0) label.step = step;
  if (in.remaining() != 0) in.reject("bytes follow its end");
  return label;
}

Bytes encode_part(const Part& part, std::string_view name, const std::optional<Seal>& seal) {
  Bytes bytes = start_with(kPartMagic);
  BinaryWriter out(bytes);
  out.raw(part.id);
  for (const std::uint64_t number : {part.watches_ended, part.groups, part.paths}) out.number(number);
  out.number(part.changes.size());
  for (const Change& change : part.changes) write_change(out, change);
  bytes = protect(std::move(bytes), "part", bytes_of(name), seal);
  if (part.paths > kMostEntries || bytes.size() > kMostIndexObjectBytes) {
    throw Malformed(cat("with earlier uploads, the index would pass ", kMostEntries, " entries or ",
                        kMostIndexObjectBytes / kMiB, " MiB outside checkpoints. Send to a new prefix"));
  }
  return bytes;
}

Part decode_part(MutableByteView bytes, std::string_view name, const std::optional<Seal>& seal) {
  BinaryReader in(unprotect(bytes, "part", bytes_of(name), seal), "the index");
  read_start(in, kPartMagic);
  Part part;
  in.fill(part.id);
  for (std::uint64_t* number : {&part.watches_ended, &part.groups, &part.paths}) *number = in.number();
  for (std::uint64_t left = in.number(kMostEntries); left > 0; --left)
    part.changes.push_back(read_change(in, seal.has_value()));
  if (in.remaining() != 0) in.reject("bytes follow its end");
  return part;
}

Bytes encode_table(const Content& content, const std::optional<Seal>& seal) {
  Bytes bytes = start_with(kTableMagic);
  BinaryWriter out(bytes);
  write_table(out, *content.table);
  return protect(std::move(bytes), "table", content.id, seal);
}

ChunkTable decode_table(MutableByteView bytes, const Record& record, const std::optional<Seal>& seal) {
  BinaryReader in(unprotect(bytes, "table", record.content->id, seal), "the table");
  read_start(in, kTableMagic);
  ChunkTable table = read_table(in, record, seal.has_value());
  if (in.remaining() != 0) in.reject("bytes follow its end");
  return table;
}

}  // namespace ptx::store
