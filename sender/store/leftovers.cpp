#include "sender/store/leftovers.hpp"

#include "common/checkpoint/layout.hpp"
#include "common/fs/path.hpp"
#include "sender/store/bookkeeping.hpp"

namespace ptx::sender {
namespace {

bool is_unfinished(const gcs::Record& record) { return record.pending || !is_delivered(record); }

/// Whether a folder that has moved on without this record is whole all the same.
bool is_dispensable(const gcs::Manifest& manifest, const gcs::Record& record) {
  const Entry& entry = record.entry;
  if (entry.kind == EntryKind::checkpoint) return true;  // The records of its files say whether it is whole.
  if (is_delivered(record))
    return checkpoint::is_log(fs::name_of(entry.path)) && !is_in_checkpoint(manifest, entry.path);
  return checkpoint::is_temporary(fs::name_of(entry.path)) || entry.reason() == Reason::never_sent;
}

void give_up(gcs::Manifest& manifest, const std::string& path) {
  gcs::Record& record = manifest.records.at(path);
  record.pending = false;
  if (!is_delivered(record)) manifest.records.erase(path);
}

}  // namespace

ListedPaths::ListedPaths(const Listing& listing) : is_folder_(listing.size()) {
  for (const Entry& entry : listing.entries()) is_folder_.emplace(entry.path, entry.is_folder());
}

std::vector<std::string> retire_unlisted(gcs::Manifest& manifest, const ListedPaths& listed, const Filter& filter) {
  std::vector<std::string> kept;
  std::vector<std::string> dropped;
  for (auto& [path, record] : manifest.records) {
    if (!is_unfinished(record) || listed.has(path)) continue;
    const bool moved_on = filter.excludes(path) || (listed.has_folder(fs::parent_of(path)) && filter.wants(path));
    (moved_on && is_dispensable(manifest, record) ? dropped : kept).push_back(path);
    // An old version stays pending, since its neighbours may have been replaced already.
    record.pending = record.pending && is_delivered(record);
  }
  for (const std::string& path : dropped) give_up(manifest, path);
  return kept;
}

std::vector<std::string> forget_excluded(gcs::Manifest& manifest, const Filter& filter) {
  std::vector<std::string> forgotten;
  for (const auto& [path, record] : manifest.records) {
    if (is_unfinished(record) && filter.excludes(path)) forgotten.push_back(path);
  }
  for (const std::string& path : forgotten) give_up(manifest, path);
  // Otherwise a checkpoint of which nothing is left would arrive as an empty folder.
  std::erase_if(manifest.records, [&](const auto& named) {
    const auto& [path, record] = named;
    return record.entry.kind == EntryKind::checkpoint && filter.excludes(path) && !has_records_beneath(manifest, path);
  });
  return forgotten;
}

}  // namespace ptx::sender
