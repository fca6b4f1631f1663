#include "common/gcs/manifest.hpp"

#include <utility>

#include "common/base/binary.hpp"
#include "common/base/text.hpp"
#include "common/gcs/download.hpp"
#include "common/gcs/names.hpp"

namespace ptx::gcs {
namespace {

constexpr std::string_view kMagic = "PTXM";
constexpr std::uint8_t kFormatVersion = 1;

constexpr unsigned kHasContent = 1;
constexpr unsigned kPending = 2;
constexpr unsigned kWatched = 4;

void write_record(BinaryWriter& out, const Record& record) {
  out.text(record.entry.path);
  out.byte(static_cast<std::uint8_t>(record.entry.kind));
  out.number((record.content ? kHasContent : 0) | (record.pending ? kPending : 0) | (record.watched ? kWatched : 0));
  out.number(record.entry.mode);
  out.number(record.entry.size);
  out.signed_number(record.entry.mtime_ns);
  out.text(record.entry.detail);
  if (!record.content) return;
  out.number(record.content->generation);
  out.number(record.content->crc32c);
  out.number(record.content->chunk_size);
  for (const Hash& hash : record.content->hashes) out.raw(hash);
}

Content read_content(BinaryReader& in, std::uint64_t size) {
  Content content{.generation = in.number(), .crc32c = in.number32(), .chunk_size = in.number32()};
  if (!is_valid_chunk_size(content.chunk_size)) in.reject("it has an impossible chunk size");
  const std::uint64_t chunks = size / content.chunk_size + (size % content.chunk_size != 0 ? 1 : 0);
  if (chunks > in.remaining() / sizeof(Hash)) in.reject("it ends early");
  content.hashes.resize(chunks);
  for (Hash& hash : content.hashes) in.fill(hash);
  return content;
}

Record read_record(BinaryReader& in) {
  constexpr std::size_t kShown = 200;
  Record record;
  Entry& entry = record.entry;
  entry.path = in.text(kMostPathBytes);
  if (const auto fault = fault_in_path(entry.path)) {
    in.reject(cat("it has the path ", quote(entry.path.substr(0, kShown)), ", and ", *fault));
  }
  entry.kind = static_cast<EntryKind>(in.byte(static_cast<std::uint8_t>(EntryKind::checkpoint)));
  const bool is_file = entry.kind == EntryKind::file;
  const std::uint64_t flags = in.number(kHasContent | kPending | kWatched);
  record.pending = (flags & kPending) != 0;
  record.watched = (flags & kWatched) != 0;
  entry.mode = static_cast<std::uint16_t>(in.number(07777) & 0777U);
  entry.size = in.number();
  entry.mtime_ns = in.signed_number();
  entry.detail = in.text(kMostPathBytes);
  if (!is_file && (entry.size != 0 || (flags & kHasContent) != 0)) in.reject("something that is no file has content");
  if (entry.kind == EntryKind::link && (entry.detail.empty() || entry.detail.find('\0') != std::string::npos)) {
    in.reject("a link's target is not a path");
  }
  if ((flags & kHasContent) != 0) record.content = read_content(in, entry.size);
  return record;
}

}  // namespace

bool Record::is_stored_in(const Object& object) const {
  return content && !object.gzipped && object.size == entry.size && object.crc32c == content->crc32c;
}

Manifest Manifest::decode(ByteView bytes) {
  BinaryReader in(bytes, "the manifest");
  if (text_of(in.raw(kMagic.size())) != kMagic) in.reject("ptx did not write it");
  if (const unsigned version = in.byte(); version != kFormatVersion) {
    throw Malformed(cat("the manifest has format ", version, ", which this ptx cannot read. Upgrade ptx here"));
  }
  Manifest manifest;
  in.fill(manifest.id);
  manifest.phase = static_cast<WatchPhase>(in.byte(static_cast<std::uint8_t>(WatchPhase::last_round)));
  for (std::uint64_t left = in.number(kMostEntries); left > 0; --left) {
    Record record = read_record(in);
    std::string path = record.entry.path;
    if (!manifest.records.empty() && path <= manifest.records.rbegin()->first) {
      in.reject("its paths are repeated or out of order");
    }
    manifest.records.emplace_hint(manifest.records.end(), std::move(path), std::move(record));
  }
  if (in.remaining() != 0) in.reject("bytes follow its end");
  return manifest;
}

Bytes Manifest::encode() const {
  Bytes bytes;
  BinaryWriter out(bytes);
  out.raw(bytes_of(kMagic));
  out.byte(kFormatVersion);
  out.raw(id);
  out.byte(static_cast<std::uint8_t>(phase));
  out.number(records.size());
  for (const auto& [path, record] : records) write_record(out, record);
  if (records.size() > kMostEntries || bytes.size() > kMostManifestBytes) {
    throw Malformed(cat("with earlier uploads, the manifest would pass ", kMostEntries, " entries or ",
                        kMostManifestBytes / kMiB, " MiB. Send to a new prefix"));
  }
  return bytes;
}

const Record* Manifest::find(std::string_view path) const {
  const auto found = records.find(path);
  return found == records.end() ? nullptr : &found->second;
}

std::string Manifest::watch_mark(std::string_view path) const {
  return to_hex(hash_of(bytes_of(cat(text_of(id), path))));
}

StoredManifest fetch_manifest(Connection& connection, const std::string& name) {
  constexpr int kMostMisses = 5;
  Generation missed = 0;
  int misses = 0;
  for (Backoff backoff;; connection.session().clock().sleep(backoff.next(), connection.stop())) {
    const std::optional<Object> object = connection.stat(name);
    if (!object) return {};
    try {
      if (object->size > kMostManifestBytes) throw Malformed(cat("it is over ", kMostManifestBytes / kMiB, " MiB"));
      return {object->generation, Manifest::decode(download_whole(connection, *object))};
    } catch (const Malformed& error) {
      return {.generation = object->generation, .fault = error.what()};
    } catch (const Refusal& refusal) {
      if (refusal.status() != 404) throw;  // Otherwise it has just been rewritten.
    }
    misses = std::exchange(missed, object->generation) == object->generation ? misses + 1 : 1;
    if (misses == kMostMisses) {
      throw Refusal(404, cat("cannot read ", quote(Location{connection.bucket().name(), name}.url()),
                             " (status 404, though the bucket says that it exists). Check any proxy, and "
                             "STORAGE_EMULATOR_HOST if it is set, then run this again"));
    }
  }
}

}  // namespace ptx::gcs
