#include "sender/store/bookkeeping.hpp"

#include "common/base/text.hpp"
#include "common/model/replace_policy.hpp"

namespace ptx::sender {
namespace {

const Problem kOtherKind{Reason::differs, "the bucket has something else of this name; add --overwrite to replace it"};
const Problem kImmovable{Reason::obstructed,
                         "the bucket has something else of this name; delete that, or send to a new prefix"};

bool may_replace(const store::Manifest& manifest, const store::Record& record, bool overwrite) {
  Origin origin = record.watched && manifest.phase == WatchPhase::watching ? Origin::earlier_watch : Origin::unknown;
  if (!record.is_delivered()) origin = Origin::abandoned_upload;
  // Whatever has no object holds no more data than a link.
  return decide_replacement({.overwrite = overwrite, .origin = origin, .is_link = true}) == Replacement::replace;
}

Entry as_recorded(Entry entry) {
  entry.revision = 0;
  entry.extras.set(&Extras::first_version, std::nullopt);
  return entry;
}

}  // namespace

bool has_records_beneath(const store::Manifest& manifest, const std::string& path) {
  const auto next = manifest.records.lower_bound(path + '/');
  return next != manifest.records.end() && fs::is_beneath(next->first, path);
}

bool is_checkpoint(const store::Manifest& manifest, std::string_view path) {
  const store::Record* record = manifest.find(path);
  return record != nullptr && record->entry.kind == EntryKind::checkpoint;
}

bool is_in_checkpoint(const store::Manifest& manifest, std::string_view path) {
  for (auto above = fs::parent_of(path); !above.empty(); above = fs::parent_of(above)) {
    if (is_checkpoint(manifest, above)) return true;
  }
  return false;
}

Outcome judge_objectless(const store::Manifest& manifest, const Entry& entry, bool object_in_the_way, bool overwrite) {
  if (entry.kind == EntryKind::skipped) return {FileStatus::undelivered, entry.problem(), entry.extras->relist};
  if (object_in_the_way || (!entry.is_folder() && has_records_beneath(manifest, entry.path))) {
    return {FileStatus::different, kImmovable};
  }
  const store::Record* old = manifest.find(entry.path);
  if (old == nullptr) return {FileStatus::delivered};
  const bool same = entry.is_folder() ? old->entry.is_folder()
                                      : old->entry.kind == entry.kind && old->entry.target() == entry.target();
  if (same) return {FileStatus::identical};
  if (may_replace(manifest, *old, overwrite)) return {FileStatus::delivered};
  return {FileStatus::different, kOtherKind};
}

std::optional<Problem> obstacle_to_file(const store::Manifest& manifest, const Entry& entry, bool overwrite) {
  if (has_records_beneath(manifest, entry.path)) return kImmovable;
  const store::Record* old = manifest.find(entry.path);
  if (old == nullptr || old->entry.kind == EntryKind::file || may_replace(manifest, *old, overwrite))
    return std::nullopt;
  return kOtherKind;
}

bool announce(store::Manifest& manifest, const Entry& entry, bool may_write) {
  if (entry.kind == EntryKind::checkpoint) {
    manifest.records.try_emplace(entry.path, store::Record{.entry = as_recorded(entry), .watched = true});
  }
  // What is skipped only until the next listing is a file that is yet to go up.
  if (entry.kind != EntryKind::file && !entry.extras->relist) return false;
  const auto [place, added] = manifest.records.try_emplace(entry.path);
  store::Record& record = place->second;
  if (added || !record.is_delivered()) {
    record = {.entry = {.path = entry.path, .mode = entry.mode, .size = entry.size, .mtime_ns = entry.mtime_ns},
              .pending = true};
  } else if (!record.content || record.entry.size != entry.size || record.entry.mtime_ns != entry.mtime_ns) {
    record.pending = true;
  }
  record.claimed = record.pending && may_write && (record.claimed || manifest.phase == WatchPhase::watching);
  return record.pending;
}

void settle(store::Manifest& manifest, const Entry& entry, Outcome outcome) {
  const auto [place, added] = manifest.records.try_emplace(entry.path);
  store::Record& record = place->second;
  if (is_held(outcome.status)) {
    // A plain send of a watched folder does not know its checkpoints for what they are.
    const bool stays_checkpoint = !added && record.entry.kind == EntryKind::checkpoint && entry.is_folder();
    const bool watched =
        manifest.phase == WatchPhase::watching || (record.watched && outcome.status == FileStatus::identical);
    record = {.entry = as_recorded(entry), .content = std::move(outcome.content), .watched = watched};
    if (stays_checkpoint) record.entry.kind = EntryKind::checkpoint;
  } else if (!added && record.is_delivered()) {
    // An old version whose replacement failed stays pending, since its neighbours may be new.
    record.pending = record.pending || outcome.status == FileStatus::undelivered;
  } else {
    if (entry.kind != EntryKind::skipped)
      outcome.problem = {Reason::not_uploaded, "it was not uploaded: " + outcome.problem.text};
    record = {skipped_entry(entry.path, std::move(outcome.problem))};
    if (entry.kind == EntryKind::file) record.entry.kind = EntryKind::file;
  }
}

void record_kept_version(store::Manifest& manifest, std::string_view path, const KeptVersion& kept) {
  const store::Record* old = manifest.find(path);
  if (!kept.content || root_name(kept.path) != root_name(path)) return;
  store::Record record{.entry = old->entry, .content = kept.content};
  record.entry.path = kept.path;
  manifest.records.insert_or_assign(kept.path, std::move(record));
}

}  // namespace ptx::sender
