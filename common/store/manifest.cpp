#include "common/store/manifest.hpp"

#include <tuple>
#include <utility>

#include "common/base/text.hpp"
#include "common/store/entry_text.hpp"
#include "common/store/stored_saves.hpp"

namespace ptx::store {
namespace {

constexpr std::uint64_t kMostChunksInIndex = 64;

// The flags of format 1.
constexpr unsigned kHasContent = 1;
constexpr unsigned kPending = 2;
constexpr unsigned kWatched = 4;

void read_content_1(BinaryReader& in, const Manifest& manifest, Record& record) {
  Content& content = record.content.emplace(Content{cat(in.number()), in.number32(), in.number32(), record.entry.size});
  if (!is_valid_chunk_size(content.chunk_size)) in.reject("it has an impossible chunk size");
  if (record.chunk_count() > in.remaining() / sizeof(Hash)) in.reject("it ends early");
  ChunkTable table{std::vector<Hash>(record.chunk_count())};
  for (Hash& hash : table.hashes) in.fill(hash);
  content.fingerprint = fingerprint_of(table.hashes);
  content.id = manifest.content_id(record.entry.path, content.fingerprint);
  content.table = std::make_shared<const ChunkTable>(std::move(table));
}

Record read_record_1(BinaryReader& in, const Manifest& manifest) {
  Record record;
  Entry& entry = record.entry;
  entry.path = in.text(kMostPathBytes);
  entry.kind = static_cast<EntryKind>(in.byte(static_cast<std::uint8_t>(EntryKind::checkpoint)));
  const std::uint64_t flags = in.number(kHasContent | kPending | kWatched);
  record.pending = (flags & kPending) != 0;
  // What a finished watch left is a result, and the next watch has no more right to replace it than anyone.
  record.watched = (flags & kWatched) != 0 && manifest.phase != WatchPhase::last_round;
  entry.mode = static_cast<std::uint16_t>(in.number(07777) & 0777U);
  entry.size = in.number();
  entry.mtime_ns = in.signed_number();
  read_stored_text(in.text(kMostPathBytes), (flags & kHasContent) != 0, entry);
  check_entry(in, entry, (flags & kHasContent) != 0);
  if ((flags & kHasContent) != 0) read_content_1(in, manifest, record);
  return record;
}

}  // namespace

bool Content::operator==(const Content& other) const {
  const auto fields = [](const Content& c) {
    return std::tie(c.version, c.crc32c, c.chunk_size, c.size, c.fingerprint, c.id);
  };
  return fields(*this) == fields(other);
}

Fit Record::fit_of(const Object& object) const {
  if (!content || object.gzipped || object.size != content->size || !object.fault.empty()) return Fit::no;
  if (object.crc32c) return object.crc32c == content->crc32c ? Fit::yes : Fit::no;
  if (object.version == content->version) return Fit::yes;
  return pending ? Fit::no : Fit::unproven;
}

bool Record::is_delivered() const {
  return entry.kind == EntryKind::file ? content.has_value() : entry.kind != EntryKind::skipped;
}

std::uint64_t Record::chunk_count() const { return entry.size == 0 ? 0 : (entry.size - 1) / content->chunk_size + 1; }

bool Record::has_chunks_of(std::uint32_t chunk_size) const {
  return content->chunk_size == chunk_size || entry.size <= std::min(content->chunk_size, chunk_size);
}

bool Record::has_table_apart() const { return content && chunk_count() > kMostChunksInIndex; }

const Record* Manifest::find(std::string_view path) const {
  const auto found = records.find(path);
  return found == records.end() ? nullptr : &found->second;
}

std::string Manifest::object_name(const Record& record) const {
  if (!seal) return layout.plain_name(record.entry.path);
  return record.content ? layout.sealed_name(record.content->id) : "";
}

std::string Manifest::object_name(std::string_view path) const {
  const Record* record = find(path);
  return object_name(record != nullptr ? *record : Record{{.path = std::string(path)}});
}

Hash Manifest::content_id(std::string_view path, const Hash& fingerprint) const {
  const std::string description = cat(text_of(fingerprint), path);
  return seal ? seal->disguise(bytes_of(description)) : hash_of(bytes_of(description));
}

std::string Manifest::watch_mark(std::string_view path) const {
  return to_hex(hash_of(bytes_of(cat(text_of(id), path))));
}

bool Manifest::is_unrecorded_watch_write(std::string_view path, const Object& object) const {
  if (object.attributes.watch_mark) return object.attributes.watch_mark == watch_mark(path);
  const Record* record = find(path);
  return record != nullptr && record->claimed;
}

std::vector<Entry> Manifest::entries(const std::function<bool(const Record&)>& is_there,
                                     const std::vector<std::string>& checkpoints) const {
  std::vector<Entry> all;
  all.reserve(records.size());
  for (const auto& [path, record] : records) {
    const bool lacks_data =
        record.entry.kind == EntryKind::file && (record.pending || !record.content || !is_there(record));
    all.push_back(lacks_data ? skipped_entry(record.entry, {Reason::not_uploaded}) : record.entry);
  }
  complete_table(all, checkpoints);
  return all;
}

void check_entry(const BinaryReader& in, const Entry& entry, bool has_content) {
  constexpr std::size_t kShown = 200;
  if (const auto fault = fault_in_path(entry.path)) {
    in.reject(cat("it has the path ", quote(entry.path.substr(0, kShown)), ", and ", *fault));
  }
  if (entry.kind != EntryKind::file && (entry.size != 0 || has_content))
    in.reject("something that is no file has content");
  if (entry.kind == EntryKind::link && (entry.target().empty() || entry.target().find('\0') != std::string::npos)) {
    in.reject("a link's target is not a path");
  }
}

void decode_manifest_1(ByteView bytes, Manifest& manifest) {
  BinaryReader in(bytes, "the manifest");
  if (text_of(in.raw(4)) != "PTXM") in.reject("ptx did not write it");
  if (const unsigned version = in.byte(); version != 1) {
    throw Malformed(cat("the manifest has format ", version, ", which this ptx cannot read. Upgrade ptx here"));
  }
  in.fill(manifest.id);
  manifest.phase = static_cast<WatchPhase>(in.byte(static_cast<std::uint8_t>(WatchPhase::last_round)));
  for (std::uint64_t left = in.number(kMostEntries); left > 0; --left) {
    Record record = read_record_1(in, manifest);
    std::string path = record.entry.path;
    if (!manifest.records.empty() && path <= manifest.records.rbegin()->first) {
      in.reject("its paths are repeated or out of order");
    }
    manifest.records.emplace_hint(manifest.records.end(), std::move(path), std::move(record));
  }
  if (in.remaining() != 0) in.reject("bytes follow its end");
}

}  // namespace ptx::store
