#include "common/store/format.hpp"

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "common/store/compare.hpp"
#include "common/store/number.hpp"

namespace ptx::store {
namespace {

constexpr std::string_view kRecordMagic = "PTXR";
constexpr std::string_view kTableMagic = "PTXT";
constexpr std::uint8_t kRecordVersion = 3;
constexpr std::uint8_t kTableVersion = 1;
constexpr std::size_t kNumberBytes = 6;
constexpr std::size_t kMostVersionBytes = 1024;
constexpr std::array<std::string_view, 3> kKindNames{"claim-", "commit-", "drop-"};

// The flags of a file.
constexpr unsigned kHasContent = 1;
constexpr unsigned kHidden = 2;
constexpr unsigned kCut = 4;

/// Of a fixed length, so that names sort by it and a sealed label's length says nothing.
Bytes big_endian(std::uint64_t number) {
  Bytes bytes(kNumberBytes);
  for (std::size_t i = kNumberBytes; i-- > 0; number >>= 8U) bytes[i] = static_cast<std::uint8_t>(number);
  return bytes;
}

Hash check_of(ByteView message, ByteView place) {
  return hash_of(bytes_of(cat(text_of(hash_of(message)), text_of(place))));
}

Bytes protect(Bytes message, std::string_view purpose, ByteView place, const std::optional<Seal>& seal) {
  if (!seal) {
    append(message, check_of(message, place));
    return message;
  }
  Bytes sealed;
  seal->box(purpose, place).seal(message, sealed);
  return sealed;
}

Bytes start_with(std::string_view magic, std::uint8_t version) {
  Bytes bytes(magic.begin(), magic.end());
  bytes.push_back(version);
  return bytes;
}

void write_table(BinaryWriter& out, const ChunkTable& table) {
  for (const Hash& hash : table.hashes) out.raw(hash);
  std::uint64_t start = 0;
  for (const std::uint64_t end : table.frame_ends) out.number(end - std::exchange(start, end));
}

ChunkTable read_table(BinaryReader& in, const StoredFile& file, bool is_sealed) {
  const Content& content = *file.content;
  if (file.chunk_count() > in.remaining() / sizeof(Hash)) in.reject("it ends early");
  ChunkTable table{std::vector<Hash>(file.chunk_count()),
                   std::vector<std::uint64_t>(is_sealed ? file.chunk_count() : 0)};
  for (Hash& hash : table.hashes) in.fill(hash);
  std::uint64_t size = is_sealed ? 0 : file.entry.size;
  for (std::uint64_t& end : table.frame_ends) {
    const std::uint64_t frame = in.number(content.chunk_size + Frames::kOverhead);
    if (frame < Frames::kOverhead) in.reject("a frame is too short");
    end = size += frame;
  }
  if (size != content.size || fingerprint_of(table.hashes) != content.fingerprint)
    in.reject("a table is not its file's");
  return table;
}

void write_file(BinaryWriter& out, const StoredFile& file, bool has_table) {
  const Entry& entry = file.entry;
  out.text(entry.path);
  out.byte(static_cast<std::uint8_t>(entry.kind));
  out.byte(static_cast<std::uint8_t>(entry.role));
  const bool is_hidden = file.content && file.content->is_hidden;
  out.number((file.content ? kHasContent : 0) | (is_hidden ? kHidden : 0) | (file.is_cut ? kCut : 0));
  for (const std::uint64_t number : {std::uint64_t{entry.mode}, entry.size, entry.extras->holes, file.age})
    out.number(number);
  out.signed_number(entry.mtime_ns);
  out.text(entry.target());
  if (entry.kind == EntryKind::skipped) write_problem(out, entry.problem(), kMostPathBytes);
  if (!file.content) return;
  const Content& content = *file.content;
  out.text(content.version);
  out.number(content.crc32c);
  out.number(content.chunk_size);
  out.number(content.size);
  out.raw(content.fingerprint);
  out.raw(content.id);
  if (has_table && !file.has_table_apart()) write_table(out, *content.table);
}

StoredFile read_file(BinaryReader& in, bool is_sealed, bool is_committed) {
  StoredFile file;
  Entry& entry = file.entry;
  Extras extras;
  entry.path = in.text(kMostPathBytes);
  entry.kind = static_cast<EntryKind>(in.byte(static_cast<std::uint8_t>(EntryKind::checkpoint)));
  entry.role = static_cast<Role>(in.byte(static_cast<std::uint8_t>(Role::marker)));
  const std::uint64_t flags = in.number(kHasContent | kHidden | kCut);
  entry.mode = static_cast<std::uint16_t>(in.number(0777));
  entry.size = in.number();
  extras.holes = in.number(entry.size);
  file.age = in.number();
  entry.mtime_ns = in.signed_number();
  extras.target = in.text(kMostPathBytes);
  if (entry.kind == EntryKind::skipped) extras.problem = read_problem(in, kMostPathBytes);
  entry.extras = std::move(extras);
  file.is_cut = (flags & kCut) != 0;
  check_entry(in, entry, (flags & kHasContent) != 0);
  if ((flags & kHasContent) != 0) {
    read_content(in, file, is_sealed, is_committed);
    file.content->is_hidden = is_sealed || (flags & kHidden) != 0;
  } else if (is_committed && entry.kind == EntryKind::file) {
    in.reject("a file has no content");
  }
  return file;
}

/// Each item takes a byte at least, so a count cannot ask for much more memory than the input has.
template <typename Read>
void read_list(BinaryReader& in, Read read) {
  for (std::uint64_t left = in.number(kMostEntries); left > 0; --left) read();
}

}  // namespace

ByteView unprotect(MutableByteView bytes, std::string_view purpose, ByteView place, const std::optional<Seal>& seal) {
  if (seal) {
    if (const std::optional<ByteView> message = seal->box(purpose, place).open(bytes)) return *message;
  } else if (bytes.size() >= sizeof(Hash)) {
    const ByteView message = bytes.first(bytes.size() - sizeof(Hash));
    if (text_of(bytes).ends_with(text_of(check_of(message, place)))) return message;
  }
  throw Malformed("it was changed, cut short or put in another's place");
}

void read_start(BinaryReader& in, std::string_view magic, unsigned version) {
  if (text_of(in.raw(magic.size())) != magic) in.reject("ptx did not write it");
  if (const unsigned found = in.byte(); found != version)
    throw Malformed(cat("it has format ", found, ", which this ptx cannot read. Upgrade ptx here"));
}

void read_content(BinaryReader& in, StoredFile& file, bool is_sealed, bool has_table) {
  Content& content =
      file.content.emplace(Content{std::string(in.text(kMostVersionBytes)), in.number32(), in.number32(), in.number()});
  in.fill(content.fingerprint);
  in.fill(content.id);
  content.is_hidden = is_sealed;
  if (!is_valid_chunk_size(content.chunk_size)) in.reject("it has an impossible chunk size");
  if (!is_sealed && content.size != file.entry.size) in.reject("a file and its object differ in size");
  if (has_table && !file.has_table_apart())
    content.table = std::make_shared<const ChunkTable>(read_table(in, file, is_sealed));
}

void check_entry(const BinaryReader& in, const Entry& entry, bool has_content) {
  constexpr std::size_t kShown = 200;
  if (const auto fault = fault_in_path(entry.path))
    in.reject(cat("it has the path ", quote(entry.path.substr(0, kShown)), ", and ", *fault));
  if (entry.kind != EntryKind::file && (entry.size != 0 || has_content))
    in.reject("something that is no file has content");
  if (entry.kind == EntryKind::link && (entry.target().empty() || entry.target().find('\0') != std::string::npos))
    in.reject("a link's target is not a path");
}

std::optional<LabelledName> LabelledName::parse(std::string_view name) {
  for (const std::string_view kind : kKindNames) {
    if (name.starts_with(kind)) name.remove_prefix(kind.size());
  }
  if (name.ends_with(kSpareEnding)) name.remove_suffix(kSpareEnding.size());
  constexpr std::size_t kDigits = 2 * kNumberBytes;
  if (name.size() < kDigits + 2) return std::nullopt;
  const std::optional<std::uint64_t> number = parse_number(name.substr(0, kDigits), 16);
  const std::string_view mark = name.substr(kDigits, 2);
  std::optional<Bytes> label = from_hex(name.substr(kDigits + 2));
  if (!number || !label || (mark != "-p" && mark != "-s")) return std::nullopt;
  return LabelledName{*number, mark == "-s", *std::move(label)};
}

Bytes LabelledName::open(const std::optional<Seal>& seal) const {
  if (is_sealed != seal.has_value()) throw Malformed("it is not sealed as the others are");
  Bytes bytes = label;
  const ByteView opened = seal ? unprotect(bytes, "label", bytes_of(to_hex(big_endian(number))), seal) : bytes;
  return {opened.begin(), opened.end()};
}

std::string name_before(RecordKind kind, std::uint64_t number) {
  return cat(kKindNames.at(static_cast<std::size_t>(kind)), to_hex(big_endian(number)));
}

std::string encode_label(const Label& label, const std::optional<Seal>& seal) {
  Bytes bytes{kRecordVersion, static_cast<std::uint8_t>(label.kind), static_cast<std::uint8_t>(label.phase)};
  for (const Tag& tag : {label.id, label.name, label.series}) append(bytes, tag);
  append(bytes, big_endian(label.sequence));
  if (const Share& share = label.share; share.count > 1) {
    BinaryWriter out(bytes);
    out.number(share.count);
    out.number(share.index);
    out.raw(share.whole);
    out.byte(share.is_short ? 1 : 0);
  }
  if (seal) bytes = protect(bytes, "label", bytes_of(to_hex(big_endian(label.number))), seal);
  return cat(name_before(label.kind, label.number), seal ? "-s" : "-p", to_hex(bytes));
}

Label decode_label(const LabelledName& name, const std::optional<Seal>& seal) {
  const Bytes bytes = name.open(seal);
  BinaryReader in(bytes, "its name");
  read_start(in, "", kRecordVersion);
  Label label{.kind = static_cast<RecordKind>(in.byte(static_cast<std::uint8_t>(RecordKind::drop))),
              .number = name.number,
              .phase = static_cast<Phase>(in.byte(static_cast<std::uint8_t>(Phase::interrupted)))};
  for (Tag* tag : {&label.id, &label.name, &label.series}) in.fill(*tag);
  for (const std::uint8_t byte : in.raw(kNumberBytes)) label.sequence = (label.sequence << 8U) | byte;
  if (in.remaining() == 0) return label;
  label.share.count = static_cast<std::uint32_t>(in.number(Save::kMostParts));
  label.share.index = in.number32();
  in.fill(label.share.whole);
  label.share.is_short = in.byte(1) == 1;
  if (label.share.count < 2 || label.share.index >= label.share.count) in.reject("it numbers a part that cannot be");
  if (in.remaining() != 0) in.reject("bytes follow its end");
  return label;
}

Bytes encode_record(const Record& record, const std::optional<Seal>& seal) {
  Bytes bytes = start_with(kRecordMagic, kRecordVersion);
  BinaryWriter out(bytes);
  out.raw(record.seat);
  out.raw(record.claim);
  for (const std::vector<Tag>* tags : {&record.targets, &record.spares}) {
    out.number(tags->size());
    for (const Tag& tag : *tags) out.raw(tag);
  }
  out.number(record.files.size());
  for (const StoredFile& file : record.files) write_file(out, file, record.is(RecordKind::commit));
  if (record.row) {
    out.raw(record.branch);
    out.number(record.started);
    out.number(record.ancestors.size());
    for (const Ancestor& ancestor : record.ancestors) {
      out.raw(ancestor.branch);
      out.number(ancestor.sequence);
    }
    record.row->encode(out);
    if (record.shift != 0) out.signed_number(record.shift);
  }
  bytes = protect(std::move(bytes), "record", bytes_of(encode_label(record.label, {})), seal);
  if (record.files.size() > kMostEntries || bytes.size() > kMostOwnBytes) {
    throw Malformed(cat("one record of the index would pass ", kMostEntries, " entries or ", kMostOwnBytes / kMiB,
                        " MiB. Send fewer files at a time"));
  }
  return bytes;
}

Record decode_record(MutableByteView bytes, const Label& label, const std::optional<Seal>& seal) {
  BinaryReader in(unprotect(bytes, "record", bytes_of(encode_label(label, {})), seal), "the record");
  read_start(in, kRecordMagic, kRecordVersion);
  Record record{label};
  in.fill(record.seat);
  in.fill(record.claim);
  for (std::vector<Tag>* tags : {&record.targets, &record.spares})
    read_list(in, [&] { in.fill(tags->emplace_back()); });
  read_list(in, [&] { record.files.push_back(read_file(in, seal.has_value(), record.is(RecordKind::commit))); });
  if (in.remaining() == 0) return record;
  in.fill(record.branch);
  record.started = in.number();
  read_list(in, [&] {
    in.fill(record.ancestors.emplace_back().branch);
    record.ancestors.back().sequence = in.number();
  });
  record.row = SharedSave(Save::decode(in));
  if (in.remaining() != 0) record.shift = in.signed_number();
  if (in.remaining() != 0) in.reject("bytes follow its end");
  return record;
}

Bytes encode_table(const Content& content, const std::optional<Seal>& seal) {
  Bytes bytes = start_with(kTableMagic, kTableVersion);
  BinaryWriter out(bytes);
  write_table(out, *content.table);
  return protect(std::move(bytes), "table", content.id, seal);
}

ChunkTable decode_table(MutableByteView bytes, const StoredFile& file, const std::optional<Seal>& seal) {
  BinaryReader in(unprotect(bytes, "table", file.content->id, seal), "the table");
  read_start(in, kTableMagic, kTableVersion);
  ChunkTable table = read_table(in, file, seal.has_value());
  if (in.remaining() != 0) in.reject("bytes follow its end");
  return table;
}

}  // namespace ptx::store
