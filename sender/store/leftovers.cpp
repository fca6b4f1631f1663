#include "sender/store/leftovers.hpp"

#include "common/checkpoint/layout.hpp"
#include "common/fs/path.hpp"
#include "sender/store/bookkeeping.hpp"

namespace ptx::sender {
namespace {

bool is_unfinished(const store::Record& record) { return record.pending || !record.is_delivered(); }

/// Whether a folder that has moved on without this record is whole all the same.
bool is_dispensable(const store::Manifest& manifest, const store::Record& record) {
  const Entry& entry = record.entry;
  if (entry.kind == EntryKind::checkpoint) return true;  // The records of its files say whether it is whole.
  if (record.is_delivered())
    return checkpoint::is_log(fs::name_of(entry.path)) && !is_in_checkpoint(manifest, entry.path);
  return checkpoint::is_temporary(fs::name_of(entry.path)) || entry.reason() == Reason::never_sent;
}

void give_up(store::Manifest& manifest, const std::string& path) {
  store::Record& record = manifest.records.at(path);
  record.pending = record.claimed = false;
  if (!record.is_delivered()) manifest.records.erase(path);
}

}  // namespace

ListedPaths::ListedPaths(const Listing& listing) : is_folder_(listing.size()) {
  for (const Entry& entry : listing.entries()) is_folder_.emplace(entry.path, entry.is_folder());
}

std::vector<std::string> retire_unlisted(store::Manifest& manifest, const ListedPaths& listed, const Filter& filter) {
  std::vector<std::string> kept;
  std::vector<std::string> dropped;
  for (auto& [path, record] : manifest.records) {
    if (!is_unfinished(record) || listed.has(path)) continue;
    const bool moved_on = filter.excludes(path) || (listed.has_folder(fs::parent_of(path)) && filter.wants(path));
    (moved_on && is_dispensable(manifest, record) ? dropped : kept).push_back(path);
    // An old version stays pending, since its neighbours may have been replaced already.
    record.pending = record.pending && record.is_delivered();
  }
  for (const std::string& path : dropped) give_up(manifest, path);
  return kept;
}

std::vector<std::string> find_abandoned(const store::Manifest& manifest, const ListedPaths& listed,
                                        const Options& options) {
  const Filter filter(options.include, options.exclude);
  const bool picks = options.latest || options.best || options.weights_only;
  std::vector<std::string> paths;
  for (const auto& [path, record] : manifest.records) {
    if (!record.pending || listed.has(path)) continue;
    if (filter.excludes(path) ? options.overwrite : filter.wants(path) && !picks) paths.push_back(path);
  }
  return paths;
}

std::vector<std::string> forget_excluded(store::Manifest& manifest, const Filter& filter) {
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
