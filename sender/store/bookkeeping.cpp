#include "sender/store/bookkeeping.hpp"

#include "common/base/text.hpp"
#include "common/checkpoint/notes.hpp"
#include "common/model/replace_policy.hpp"

namespace ptx::sender {
namespace {

constexpr std::string_view kOtherKind = "the bucket has something else of this name; add --overwrite to replace it";
constexpr std::string_view kImmovable =
    "the bucket has something else of this name; delete that, or send to a new prefix";

bool may_replace(const gcs::Manifest& manifest, const gcs::Record& record, bool overwrite) {
  Origin origin = record.watched && manifest.phase == WatchPhase::watching ? Origin::earlier_watch : Origin::unknown;
  if (!is_delivered(record)) origin = Origin::abandoned_upload;
  // Whatever has no object holds no more data than a link.
  return decide_replacement({.overwrite = overwrite, .origin = origin, .is_link = true}) == Replacement::replace;
}

/// A file that has no content yet has no notes either, since its detail then says why.
Entry as_recorded(Entry entry, bool is_stored) {
  entry.revision = 0;
  checkpoint::Notes notes = is_stored ? checkpoint::Notes::of(entry) : checkpoint::Notes();
  notes.first_version.clear();
  notes.write_to(entry);
  return entry;
}

}  // namespace

bool is_delivered(const gcs::Record& record) {
  return record.entry.kind == EntryKind::file ? record.content.has_value() : record.entry.kind != EntryKind::skipped;
}

bool has_records_beneath(const gcs::Manifest& manifest, const std::string& path) {
  const auto next = manifest.records.lower_bound(path + '/');
  return next != manifest.records.end() && fs::is_beneath(next->first, path);
}

bool is_checkpoint(const gcs::Manifest& manifest, std::string_view path) {
  const gcs::Record* record = manifest.find(path);
  return record != nullptr && record->entry.kind == EntryKind::checkpoint;
}

bool is_in_checkpoint(const gcs::Manifest& manifest, std::string_view path) {
  for (auto above = fs::parent_of(path); !above.empty(); above = fs::parent_of(above)) {
    if (is_checkpoint(manifest, above)) return true;
  }
  return false;
}

Outcome judge_objectless(const gcs::Manifest& manifest, const Entry& entry, bool object_in_the_way, bool overwrite) {
  if (entry.kind == EntryKind::skipped) return {FileStatus::undelivered, entry.detail};
  if (object_in_the_way || (!entry.is_folder() && has_records_beneath(manifest, entry.path))) {
    return {FileStatus::different, std::string(kImmovable)};
  }
  const gcs::Record* old = manifest.find(entry.path);
  if (old == nullptr) return {FileStatus::delivered};
  const bool same =
      entry.is_folder() ? old->entry.is_folder() : old->entry.kind == entry.kind && old->entry.detail == entry.detail;
  if (same) return {FileStatus::identical};
  if (may_replace(manifest, *old, overwrite)) return {FileStatus::delivered};
  return {FileStatus::different, std::string(kOtherKind)};
}

std::optional<std::string> obstacle_to_file(const gcs::Manifest& manifest, const Entry& entry, bool overwrite) {
  if (has_records_beneath(manifest, entry.path)) return std::string(kImmovable);
  const gcs::Record* old = manifest.find(entry.path);
  if (old == nullptr || old->entry.kind == EntryKind::file || may_replace(manifest, *old, overwrite))
    return std::nullopt;
  return std::string(kOtherKind);
}

bool announce(gcs::Manifest& manifest, const Entry& entry) {
  if (entry.kind == EntryKind::checkpoint) {
    manifest.records.try_emplace(entry.path, gcs::Record{.entry = as_recorded(entry, true), .watched = true});
  }
  if (entry.kind != EntryKind::file) return false;
  const auto [place, added] = manifest.records.try_emplace(entry.path);
  gcs::Record& record = place->second;
  if (added || !is_delivered(record)) {
    record = {.entry = as_recorded(entry, false), .pending = true};
  } else if (!record.content || record.entry.size != entry.size || record.entry.mtime_ns != entry.mtime_ns) {
    record.pending = true;
  }
  return record.pending;
}

void settle(gcs::Manifest& manifest, const Entry& entry, Outcome outcome) {
  const auto [place, added] = manifest.records.try_emplace(entry.path);
  gcs::Record& record = place->second;
  if (is_held(outcome.status)) {
    // A plain send of a watched folder does not know its checkpoints for what they are.
    const bool stays_checkpoint = !added && record.entry.kind == EntryKind::checkpoint && entry.is_folder();
    const bool watched =
        manifest.phase == WatchPhase::watching || (record.watched && outcome.status == FileStatus::identical);
    record = {.entry = as_recorded(entry, true), .content = std::move(outcome.content), .watched = watched};
    if (stays_checkpoint) record.entry.kind = EntryKind::checkpoint;
  } else if (!added && is_delivered(record)) {
    // An old version whose replacement failed stays pending, since its neighbours may be new.
    record.pending = record.pending || outcome.status == FileStatus::undelivered;
  } else {
    const EntryKind kind = entry.kind == EntryKind::file ? EntryKind::file : EntryKind::skipped;
    const std::string detail = cat(entry.kind == EntryKind::skipped ? "" : "it was not uploaded: ", outcome.reason);
    record = {{.path = entry.path, .kind = kind, .detail = detail.substr(0, kMostPathBytes)}};
  }
}

void record_kept_version(gcs::Manifest& manifest, std::string_view path, const KeptVersion& kept) {
  const gcs::Record* old = manifest.find(path);
  if (old == nullptr || !old->is_stored_in(kept.copy) || root_name(kept.path) != root_name(path)) return;
  gcs::Record record{.entry = old->entry, .content = old->content};
  record.entry.path = kept.path;
  record.content->generation = kept.copy.generation;
  manifest.records.insert_or_assign(kept.path, std::move(record));
}

void merge(gcs::Manifest& ours, gcs::Manifest theirs) {
  const auto generation = [](const gcs::Record& record) { return record.content ? record.content->generation : 0; };
  ours.records.merge(theirs.records);
  for (auto& [path, record] : theirs.records) {
    gcs::Record& own = ours.records.at(path);
    if (generation(record) > generation(own)) own = std::move(record);
  }
}

}  // namespace ptx::sender
