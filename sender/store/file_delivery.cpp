#include "sender/store/file_delivery.hpp"

#include "common/base/text.hpp"
#include "common/checkpoint/notes.hpp"
#include "common/gcs/compare.hpp"
#include "common/gcs/names.hpp"
#include "common/model/replace_policy.hpp"
#include "sender/store/upload.hpp"

namespace ptx::sender {
namespace {

/// How often to look again when the object changes between a look and a write.
constexpr int kMostRaces = 5;

bool is_watch(const FileJob& job) { return job.manifest.phase == WatchPhase::watching; }

/// The chunk hashes that the manifest has for the very object that is there, or null.
const std::vector<Hash>* recorded_hashes(const FileJob& job) {
  const gcs::Record* record = job.manifest.find(job.entry.path);
  const bool fits = record != nullptr && record->content && record->content->chunk_size == job.chunk_size &&
                    record->content->generation == job.existing->generation;
  return fits ? &record->content->hashes : nullptr;
}

bool is_identical(gcs::Connection& connection, const FileJob& job, FileBody& body) {
  if (job.existing->size == body.size()) body.check();
  if (!has_size_and_checksum(*job.existing, body)) return false;
  if (const std::vector<Hash>* hashes = recorded_hashes(job)) return *hashes == body.hashes();
  return gcs::has_same_bytes(connection, *job.existing, [&](std::uint64_t offset) { return body.read(offset); });
}

/// Whether the file is the object with more at its end.
bool extends_object(gcs::Connection& connection, const FileJob& job) {
  if (job.existing->size >= job.entry.size || job.existing->gzipped) return false;
  ChunkReader reader(connection.session().clock(), connection.stop(), job.chunk_size);
  return gcs::has_same_bytes(connection, *job.existing, [&](std::uint64_t offset) {
    return reader.read(job.file, static_cast<std::uint32_t>(offset / job.chunk_size)).subspan(offset % job.chunk_size);
  });
}

checkpoint::Wholeness wholeness_of(const FileJob& job) {
  try {
    return job.file->wholeness(fs::name_of(job.entry.path));
  } catch (const fs::SystemError&) {
    return checkpoint::Wholeness::unknown;  // Its reader will say why.
  }
}

Clash clash_of(gcs::Connection& connection, const FileJob& job) {
  const gcs::Object& object = *job.existing;
  if (connection.session().options().overwrite) return {.overwrite = true};
  if (object.generation == job.own.generation) {
    return {.origin = Origin::this_sender,
            .cut_over_whole = job.own.is_whole && wholeness_of(job) == checkpoint::Wholeness::cut};
  }
  if (!is_watch(job)) return {};
  const std::vector<Hash>* hashes = recorded_hashes(job);
  if (hashes != nullptr && checkpoint::Notes::of(job.entry).first_version == to_hex(fingerprint_of(*hashes)))
    return {.origin = Origin::this_sender};

  Clash clash{.in_checkpoint = is_in_checkpoint(job.manifest, job.entry.path)};
  const gcs::Record* record = job.manifest.find(job.entry.path);
  const bool recorded = record != nullptr && record->is_stored_in(object);
  const bool marked = object.attributes.watch_mark == job.manifest.watch_mark(job.entry.path);
  if (recorded ? record->watched : marked) {
    // A checkpoint that was never recorded was never confirmed, so nothing was deleted on the strength of it.
    clash.origin = clash.in_checkpoint && !recorded ? Origin::abandoned_upload : Origin::earlier_watch;
  }
  const bool from_a_watch = marked || clash.origin == Origin::earlier_watch;
  clash.completes = from_a_watch && !clash.in_checkpoint && job.file->is_log() && extends_object(connection, job);
  return clash;
}

KeptVersion keep_version(gcs::Connection& connection, const FileJob& job) {
  for (auto time = std::chrono::system_clock::now();; time += 1s) {
    const std::string path = replaced_name(job.entry.path, time);
    std::optional<gcs::Object> copy = connection.copy(*job.existing, gcs::object_name(job.prefix, path));
    if (!copy) continue;
    connection.session().notice(Severity::warning, explain_kept_version(job.entry.path, fs::name_of(path)));
    return {path, job.existing->generation, *std::move(copy)};
  }
}

Outcome held_as(FileStatus status, const gcs::Object& object, const FileJob& job, FileBody& body) {
  return {.status = status,
          .content = gcs::Content{object.generation, body.crc32c(), job.chunk_size, body.hashes()},
          .bytes_reused = body.unsent(),
          .is_whole = wholeness_of(job) == checkpoint::Wholeness::whole};
}

Outcome deliver(gcs::Connection& connection, FileJob& job, FileBody& body, std::shared_ptr<const KeptVersion>& kept) {
  const std::string name = gcs::object_name(job.prefix, job.entry.path);
  const gcs::Attributes attributes{job.entry.mtime_ns, job.entry.mode,
                                   is_watch(job) ? job.manifest.watch_mark(job.entry.path) : ""};
  for (int races = 0; races < kMostRaces; ++races) {
    if (job.existing && is_identical(connection, job, body)) {
      return held_as(races == 0 ? FileStatus::identical : FileStatus::delivered, *job.existing, job, body);
    }
    const Replacement replacement = job.existing ? decide_replacement(clash_of(connection, job)) : Replacement::replace;
    if (replacement == Replacement::refuse) {
      return {FileStatus::different, "the bucket has a different object of this name; add --overwrite to replace it"};
    }
    if (connection.session().options().dry_run) return {FileStatus::missing};
    if (replacement == Replacement::keep_both)
      kept = std::make_shared<const KeptVersion>(keep_version(connection, job));
    if (const auto object = upload(connection, {name, job.existing ? job.existing->generation : 0, attributes}, body)) {
      Outcome outcome = held_as(FileStatus::delivered, *object, job, body);
      outcome.created = !job.existing;
      return outcome;
    }
    job.existing = connection.stat(name);
  }
  return {FileStatus::undelivered, "something else keeps rewriting its object; stop that, and send it again"};
}

}  // namespace

bool may_upload(gcs::Connection& connection, const FileJob& job) {
  try {
    return !job.existing || decide_replacement(clash_of(connection, job)) != Replacement::refuse;
  } catch (const Unreadable&) {
    return false;  // The file remembers its trouble, which deliver_file() reports.
  }
}

Outcome deliver_file(gcs::Connection& connection, FileJob job, RoundProgress& progress) {
  FileBody body(job.file, job.chunk_size, connection.session().clock(), connection.stop(), progress);
  std::shared_ptr<const KeptVersion> kept;
  Outcome outcome;
  try {
    if (const std::optional<Trouble> trouble = job.file->trouble()) throw Unreadable(*trouble);
    outcome = deliver(connection, job, body, kept);
  } catch (const Unreadable& error) {
    outcome = {FileStatus::undelivered, error.what(), error.relist()};
  }
  outcome.kept = std::move(kept);
  return outcome;
}

}  // namespace ptx::sender
