#include "common/store/record.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"

namespace ptx::store {

Tag tag_of(std::string_view text) {
  Tag tag;
  std::copy_n(hash_of(bytes_of(text)).begin(), tag.size(), tag.begin());
  return tag;
}

Share Share::of(const Save& row) {
  if (row.part.count == 1) return {};
  const std::string save = cat(row.part.count, ' ', row.step.value_or(0), ' ', row.path(), '\0', row.part.attempt);
  return {row.part.index, row.part.count, tag_of(save)};
}

bool Content::may_fit(const Object& object) const {
  return !object.gzipped && object.fault.empty() && object.size == size && object.crc32c.value_or(crc32c) == crc32c;
}

bool StoredFile::has_data_of(const StoredFile& other) const {
  if (entry.kind != other.entry.kind) return false;
  if (entry.kind != EntryKind::file) return entry.target() == other.entry.target();
  return content && other.content && content->fingerprint == other.content->fingerprint;
}

std::uint64_t StoredFile::chunk_count() const {
  return entry.size == 0 ? 0 : (entry.size - 1) / content->chunk_size + 1;
}

bool StoredFile::has_chunks_of(std::uint32_t chunk_size) const {
  return content->chunk_size == chunk_size || entry.size <= std::min(content->chunk_size, chunk_size);
}

bool StoredFile::has_table_apart() const {
  constexpr std::uint64_t kMostChunksInCommit = 64;
  return content && chunk_count() > kMostChunksInCommit;
}

bool Record::is_whole() const {
  const auto is_short = [](const StoredFile& file) { return file.is_cut || file.entry.lacks_data(); };
  const auto count =
      std::count_if(files.begin(), files.end(), [](const auto& file) { return !file.entry.is_folder(); });
  return row->fault == Save::Fault::none && count >= row->files && std::none_of(files.begin(), files.end(), is_short);
}

std::uint64_t Record::age() const {
  std::uint64_t newest = 0;
  for (const StoredFile& file : files) newest = std::max(newest, file.age);
  return newest;
}

bool Record::descends_from(const Record& other) const {
  const auto reaches = [&](const Ancestor& end) {
    return end.branch == other.branch && end.sequence >= other.first_sequence();
  };
  return reaches({branch, first_sequence()}) || std::any_of(ancestors.begin(), ancestors.end(), reaches);
}

bool share_a_series(const Save& a, const Save& b) {
  return a.kind == Save::Kind::counted && b.kind == a.kind && a.run == b.run &&
         a.counters.size() == b.counters.size() &&
         std::find_first_of(a.shapes.begin(), a.shapes.end(), b.shapes.begin(), b.shapes.end()) != a.shapes.end();
}

Tag series_of(const Record& commit) {
  const Save& row = *commit.row;
  const std::string path = row.path();
  // A reader that leaves the commit unread knows its objects only by this path.
  const auto lies_at_path = [&](const StoredFile& file) {
    return file.entry.path == path || fs::is_beneath(file.entry.path, path);
  };
  if (row.kind != Save::Kind::counted || row.is_named_best ||
      !std::all_of(commit.files.begin(), commit.files.end(), lies_at_path))
    return {};
  std::string text = row.is_resumable ? row.run : cat(row.run, "/weights");
  for (const std::uint32_t shape : row.shapes) text += cat('/', shape);
  return tag_of(text);
}

}  // namespace ptx::store
