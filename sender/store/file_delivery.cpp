#include "sender/store/file_delivery.hpp"

#include "common/base/text.hpp"
#include "common/model/replace_policy.hpp"
#include "common/store/compare.hpp"
#include "common/store/index.hpp"
#include "common/store/stored_saves.hpp"
#include "sender/store/sealed_body.hpp"

namespace ptx::sender {
namespace {

/// How often to look again when the object changes between a look and a write.
constexpr int kMostRaces = 5;

bool is_watch(const FileJob& job) { return job.manifest.phase == WatchPhase::watching; }

/// The record of the object that is there, or null. A sealed object's name says what it is.
const store::Record* record_of_existing(const FileJob& job) {
  const store::Record* record = job.manifest.find(job.entry.path);
  return record != nullptr && (job.manifest.seal || record->fit_of(*job.existing) != store::Fit::no) ? record : nullptr;
}

/// What the manifest says of the very version that is there, or null.
const store::Content* trusted_content(const FileJob& job) {
  const store::Record* record = record_of_existing(job);
  const bool fits = record != nullptr && record->content->chunk_size == job.chunk_size &&
                    (job.manifest.seal || record->content->version == job.existing->version);
  return fits ? &*record->content : nullptr;
}

/// Whether the file is what is stored, with more at its end.
bool extends_existing(const FileJob& job) {
  ChunkReader reader(job.store.session().clock(), job.stop, job.chunk_size);
  const store::ReadAt read = [&](std::uint64_t offset) {
    return reader.read(job.file, static_cast<std::uint32_t>(offset / job.chunk_size)).subspan(offset % job.chunk_size);
  };
  if (!job.manifest.seal) {
    return job.existing->size < job.entry.size && !job.existing->gzipped &&
           store::has_same_bytes(job.store, *job.existing, read, job.stop);
  }
  const store::Record& old = *record_of_existing(job);
  if (old.entry.size >= job.entry.size) return false;
  std::vector<Hash> hashes;
  for (std::uint64_t offset = 0; offset < old.entry.size; offset += job.chunk_size) {
    hashes.push_back(hash_of(read(offset).first(std::min<std::uint64_t>(job.chunk_size, old.entry.size - offset))));
  }
  return fingerprint_of(hashes) == old.content->fingerprint;
}

checkpoint::Wholeness wholeness_of(const FileJob& job) {
  try {
    return job.file->wholeness(fs::name_of(job.entry.path));
  } catch (const fs::SystemError&) {
    return checkpoint::Wholeness::unknown;  // Its reader will say why.
  }
}

/// A sealed object does not show its format, so there only a record of the same fault tells that it is no better.
bool is_cut_over_whole(const FileJob& job) {
  if (wholeness_of(job) != checkpoint::Wholeness::cut) return false;
  if (job.manifest.seal) {
    const SharedSave& row = record_of_existing(job)->entry.save;
    return !row || row->fault != Save::Fault::cut;
  }
  return checkpoint::wholeness_of(fs::name_of(job.entry.path), store::contents_of(job.store, *job.existing)) ==
         checkpoint::Wholeness::whole;
}

Clash clash_of(const FileJob& job) {
  const store::Object& object = *job.existing;
  if (is_cut_over_whole(job)) return {.cut_over_whole = true};
  if (job.store.session().options().overwrite) return {.overwrite = true};
  if (object.version == job.own.version) return {.origin = Origin::this_sender};
  if (!is_watch(job)) return {};
  const store::Content* content = trusted_content(job);
  if (content != nullptr && job.entry.extras->first_version == content->fingerprint)
    return {.origin = Origin::this_sender};

  Clash clash{.in_checkpoint = is_in_checkpoint(job.manifest, job.entry.path)};
  const store::Record* record = record_of_existing(job);
  const bool marked = !job.manifest.seal && job.manifest.is_unrecorded_watch_write(job.entry.path, object);
  if (record != nullptr ? record->watched : marked) {
    // A checkpoint that was never recorded was never confirmed, so nothing was deleted on the strength of it.
    // Without a mark, one that has all its files may be one that the user has completed by hand.
    const bool is_abandoned =
        clash.in_checkpoint && record == nullptr && (object.attributes.watch_mark || !job.fills_checkpoint);
    clash.origin = is_abandoned ? Origin::abandoned_upload : Origin::earlier_watch;
  }
  // A log that has only grown loses nothing by being replaced.
  clash.completes =
      (marked || record != nullptr) && !clash.in_checkpoint && job.file->is_log() && extends_existing(job);
  return clash;
}

Replacement judge_replacement(const FileJob& job) {
  const Replacement replacement = job.existing ? decide_replacement(clash_of(job)) : Replacement::replace;
  // A sealed version is kept by a record alone, which has to lie in the same root.
  const bool cannot_keep = job.manifest.seal && root_name(job.entry.path) == job.entry.path;
  return replacement == Replacement::keep_both && cannot_keep ? Replacement::refuse : replacement;
}

KeptVersion keep_version(const FileJob& job) {
  const store::Record* record = record_of_existing(job);
  for (auto time = std::chrono::system_clock::now();; time += 1s) {
    KeptVersion kept{replaced_name(job.entry.path, time), job.existing->version,
                     record != nullptr ? record->content : std::nullopt};
    if (job.manifest.find(kept.path) != nullptr) continue;
    if (!job.manifest.seal) {
      const auto copy = job.store.copy(*job.existing, job.manifest.layout.plain_name(kept.path), job.stop);
      if (!copy) continue;
      if (kept.content) kept.content->version = copy->version;
    }
    job.store.session().notice(Severity::warning, NoticeCode::version_kept,
                               explain_kept_version(job.entry.path, fs::name_of(kept.path)));
    return kept;
  }
}

store::Content content_of(const FileJob& job, const store::Object& object, store::Body& body, store::ChunkTable table) {
  const Hash fingerprint = fingerprint_of(table.hashes);
  return {object.version,
          body.crc32c(),
          job.chunk_size,
          body.size(),
          fingerprint,
          job.manifest.content_id(job.entry.path, fingerprint),
          std::make_shared<const store::ChunkTable>(std::move(table))};
}

/// Whether the stored file has the source's bytes. For a sealed one, that says nothing of the state of its object.
bool is_same_file(const FileJob& job, FileBody& body) {
  const store::Content* content = trusted_content(job);
  if ((job.manifest.seal ? record_of_existing(job)->entry.size : job.existing->size) != body.size()) return false;
  body.check();
  if (job.manifest.seal) return content != nullptr && content->fingerprint == fingerprint_of(body.hashes());
  if (!store::may_hold_body(*job.existing, body)) return false;
  if (content != nullptr && job.store.versions_follow_content())
    return content->fingerprint == fingerprint_of(body.hashes());
  return store::has_same_bytes(job.store, *job.existing, body.reader(), job.stop);
}

bool is_sealed_object_sound(const FileJob& job) {
  const store::Record& record = *record_of_existing(job);
  const store::Fit fit = record.fit_of(*job.existing);
  const bool needs_proof = fit == store::Fit::unproven || !job.store.versions_follow_content();
  if (fit == store::Fit::no ||
      (needs_proof && store::crc32c_of(job.store, *job.existing, job.stop) != record.content->crc32c))
    return false;
  try {
    return store::fetch_table(job.store, job.manifest, record, job.stop) != nullptr;
  } catch (const Malformed&) {
    return false;
  }
}

/// A new version has a name of its own, so the old one stays until the index has let go of it.
store::Content upload_sealed(const FileJob& job, FileBody& file) {
  store::ChunkTable table = SealedBody::measure(file, job.compression);
  const Hash id = job.manifest.content_id(job.entry.path, fingerprint_of(table.hashes));
  SealedBody body(file, job.compression, table, {*job.manifest.seal, id});
  const store::Object object = store::put_own(job.store, job.manifest.layout.sealed_name(id), body, job.stop);
  return content_of(job, object, body, table);
}

/// Nothing if the object has changed since it was looked at.
std::optional<store::Content> upload_plain(const FileJob& job, FileBody& body) {
  store::NewObject object{job.manifest.layout.plain_name(job.entry.path),
                          job.existing ? job.existing->version : "",
                          {job.entry.mtime_ns, job.entry.mode}};
  if (is_watch(job)) object.attributes.watch_mark = job.manifest.watch_mark(job.entry.path);
  const std::optional<store::Object> stored = job.store.put(object, body, job.stop);
  return stored ? std::optional(content_of(job, *stored, body, {body.hashes()})) : std::nullopt;
}

Outcome held_as(FileStatus status, store::Content content, const FileJob& job, const FileBody& body) {
  return {.status = status,
          .content = std::move(content),
          .bytes_reused = body.unsent(),
          .created = status == FileStatus::delivered && !job.existing};
}

Outcome deliver(FileJob& job, FileBody& body, std::shared_ptr<const KeptVersion>& kept) {
  for (int races = 0; races < kMostRaces; ++races) {
    const bool is_same = job.existing && is_same_file(job, body);
    if (is_same && (!job.manifest.seal || is_sealed_object_sound(job))) {
      store::Content content =
          job.manifest.seal ? *trusted_content(job) : content_of(job, *job.existing, body, {body.hashes()});
      content.version = job.existing->version;
      return held_as(races == 0 ? FileStatus::identical : FileStatus::delivered, std::move(content), job, body);
    }
    const Replacement replacement = is_same ? Replacement::replace : judge_replacement(job);
    if (replacement == Replacement::refuse) {
      return {FileStatus::different,
              {Reason::differs, "the store has a different object of this name; add --overwrite to replace it"}};
    }
    if (job.store.session().options().dry_run) return {FileStatus::missing};
    if (replacement == Replacement::keep_both) kept = std::make_shared<const KeptVersion>(keep_version(job));
    if (auto content = job.manifest.seal ? upload_sealed(job, body) : upload_plain(job, body)) {
      return held_as(FileStatus::delivered, *std::move(content), job, body);
    }
    job.existing = job.store.stat(job.manifest.object_name(job.entry.path), job.stop);
  }
  return {FileStatus::undelivered,
          {Reason::disturbed, "something else keeps rewriting its object; stop that, and send it again"}};
}

}  // namespace

bool may_upload(const FileJob& job) {
  try {
    return judge_replacement(job) != Replacement::refuse;
  } catch (const Unreadable&) {
    return false;  // The file remembers its trouble, which deliver_file() reports.
  }
}

Outcome deliver_file(FileJob job, RoundProgress& progress) {
  FileBody body(job.file, job.chunk_size, job.store.session().clock(), job.stop, progress);
  std::shared_ptr<const KeptVersion> kept;
  Outcome outcome;
  try {
    if (const std::optional<Trouble> trouble = job.file->trouble()) throw Unreadable(*trouble);
    outcome = deliver(job, body, kept);
  } catch (const Unreadable& error) {
    outcome = {FileStatus::undelivered, error.trouble.problem, error.trouble.relist};
  } catch (const store::Refusal& refusal) {
    // A retention policy forbids replacing an object, and allows new ones.
    using Cause = store::Refusal::Cause;
    if (refusal.cause() != Cause::unfit && (refusal.cause() != Cause::forbidden || !job.existing)) throw;
    outcome = {FileStatus::undelivered, {Reason::unwritable, refusal.what()}};
  }
  outcome.kept = std::move(kept);
  return outcome;
}

}  // namespace ptx::sender
