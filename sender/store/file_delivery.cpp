#include "sender/store/file_delivery.hpp"

#include "common/gcs/crc32c.hpp"
#include "sender/store/upload.hpp"

namespace ptx::sender {
namespace {

/// How often to look again when the object changes between a look and a write.
constexpr int kMostRaces = 5;

bool is_watch(const FileJob& job) { return job.manifest.phase == WatchPhase::watching; }

/// Chunk hashes, where the manifest has them, see what 32 bits of CRC could miss.
bool is_identical(const FileJob& job, FileBody& payload) {
  if (job.existing->size == payload.size()) payload.check();
  if (!holds(*job.existing, payload)) return false;
  const gcs::Record* record = job.manifest.find(job.entry.path);
  const bool comparable = record != nullptr && record->content && record->content->chunk_size == job.chunk_size &&
                          record->content->generation == job.existing->generation;
  return !comparable || record->content->hashes == payload.hashes();
}

/// Whether the file is the object with more at its end.
bool extends_object(gcs::Connection& connection, const FileJob& job) {
  const gcs::Object& object = *job.existing;
  if (object.size >= job.entry.size) return false;
  ChunkReader reader(connection.session().clock(), connection.stop(), job.chunk_size);
  std::uint32_t crc = 0;
  for (std::uint64_t offset = 0; offset < object.size; offset += job.chunk_size) {
    const ByteView chunk = reader.read(job.file, static_cast<std::uint32_t>(offset / job.chunk_size));
    crc = gcs::crc32c(chunk.first(std::min<std::uint64_t>(chunk.size(), object.size - offset)), crc);
    connection.session().meter().note_progress();
  }
  return crc == object.crc32c;
}

bool is_our_own(gcs::Connection& connection, const FileJob& job) {
  const gcs::Object& object = *job.existing;
  if (object.generation == job.own_generation) return true;
  if (!is_watch(job)) return false;
  const gcs::Record* record = job.manifest.find(job.entry.path);
  const bool marked = object.attributes.watch_mark == job.manifest.watch_mark(job.entry.path);
  // What a watch wrote but never recorded was never confirmed, so nothing was deleted on the strength of it.
  if (record == nullptr || !record->is_stored_in(object)) return marked;
  // An earlier run's checkpoint may be the only copy that another experiment has.
  if (is_in_checkpoint(job.manifest, job.entry.path)) return false;
  // Results have the names of logs too, so what a finished watch left may only grow.
  return record->watched || (marked && job.file->is_log() && extends_object(connection, job));
}

Outcome held_as(FileStatus status, const gcs::Object& object, const FileJob& job, FileBody& payload) {
  return {.status = status,
          .content = gcs::Content{object.generation, payload.crc32c(), job.chunk_size, payload.hashes()},
          .bytes_reused = payload.unsent()};
}

Outcome deliver(gcs::Connection& connection, FileJob& job, FileBody& payload) {
  const Options& options = connection.session().options();
  const gcs::Attributes attributes{job.entry.mtime_ns, job.entry.mode,
                                   is_watch(job) ? job.manifest.watch_mark(job.entry.path) : ""};
  for (int races = 0; races < kMostRaces; ++races) {
    if (job.existing) {
      if (is_identical(job, payload)) {
        return held_as(races == 0 ? FileStatus::identical : FileStatus::delivered, *job.existing, job, payload);
      }
      if (!options.overwrite && !is_our_own(connection, job)) {
        return {FileStatus::different, "the bucket has a different object of this name; add --overwrite to replace it"};
      }
    }
    if (options.dry_run) return {FileStatus::missing};
    const NewObject wanted{job.object_name, job.existing ? job.existing->generation : 0, attributes};
    if (const auto object = upload(connection, wanted, payload)) {
      Outcome outcome = held_as(FileStatus::delivered, *object, job, payload);
      outcome.created = !job.existing;
      return outcome;
    }
    job.existing = connection.stat(job.object_name);
  }
  return {FileStatus::undelivered, "something else keeps rewriting its object; stop that, and send it again"};
}

}  // namespace

bool may_upload(gcs::Connection& connection, const FileJob& job) {
  try {
    return !job.existing || connection.session().options().overwrite || is_our_own(connection, job);
  } catch (const Unreadable&) {
    return false;  // The file remembers its trouble, which deliver_file() reports.
  }
}

Outcome deliver_file(gcs::Connection& connection, FileJob job, RoundProgress& progress) {
  FileBody payload(job.file, job.chunk_size, connection.session().clock(), connection.stop(), progress);
  try {
    if (const std::optional<Trouble> trouble = job.file->trouble()) throw Unreadable(*trouble);
    return deliver(connection, job, payload);
  } catch (const Unreadable& error) {
    return {FileStatus::undelivered, error.what(), error.relist()};
  }
}

}  // namespace ptx::sender
