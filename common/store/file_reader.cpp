#include "common/store/file_reader.hpp"

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"

namespace ptx::store {
namespace {

/// Each lane of a copy holds one, beside the parts of its upload.
constexpr std::uint64_t kBlockBytes = 2 * kMiB;
/// A link damages a chunk now and then, and a disk every time.
constexpr int kMostFetches = 6;

}  // namespace

std::shared_ptr<const ChunkTable> require_table(ObjectStore& store, const StoredRoot& root, const StoredFile& file,
                                                const Stop& stop) {
  try {
    return fetch_table(store, root, file, stop);
  } catch (const Malformed& error) {
    throw Damaged(cat("the table of its chunks (", error.what(), ')'));
  }
}

FileReader::FileReader(ObjectStore& store, const Object& object, const StoredRoot& root, const StoredFile& file,
                       const Stop& stop)
    : Body(file.entry.size),
      store_(store),
      object_(object),
      stop_(stop),
      chunk_size_(file.content->chunk_size),
      table_(require_table(store, root, file, stop)) {
  if (root.seal) frames_.emplace(*root.seal, file.content->id);
}

/// Puts them into the block, which starts with the chunk `block_start`, and adds to `bad` those that are wrong.
void FileReader::fetch_chunks(std::uint32_t first, std::uint32_t end, std::uint32_t block_start,
                              std::vector<std::uint32_t>& bad) {
  const auto in_file = [&](std::uint32_t chunk) { return std::min(chunk * chunk_size_, size()); };
  const auto in_object = [&](std::uint32_t chunk) {
    return frames_ && chunk != 0 ? table_->frame_ends[chunk - 1] : in_file(chunk);
  };
  std::uint32_t next = first;
  Bytes stored;
  const auto is_right = [&] {
    const MutableByteView place =
        MutableByteView(block_).subspan(in_file(next) - in_file(block_start), in_file(next + 1) - in_file(next));
    if (!frames_) {
      std::copy(stored.begin(), stored.end(), place.begin());
    } else if (const auto coded = frames_->open(next, stored); !coded || !decoder_.decode(*coded, {}, place)) {
      return false;
    }
    return hash_of(place) == table_->hashes[next];
  };
  const Sink take = [&](ByteView bytes) {
    while (!bytes.empty()) {
      const std::size_t lacking = in_object(next + 1) - in_object(next) - stored.size();
      const ByteView part = bytes.first(std::min(bytes.size(), lacking));
      append(stored, part);
      bytes = bytes.subspan(part.size());
      if (part.size() < lacking) return;
      if (!is_right()) bad.push_back(next);
      stored.clear();
      ++next;
    }
  };
  read_range(store_, {&object_, in_object(first), in_object(end), take}, stop_);
}

Body::Block FileReader::load(std::uint64_t offset) {
  const std::uint64_t length = table_ ? std::max(kBlockBytes - kBlockBytes % chunk_size_, chunk_size_) : kBlockBytes;
  const std::uint64_t start = offset - offset % length;
  const std::uint64_t end = std::min(size(), start + length);
  if (!table_) {
    block_.clear();
    block_.reserve(end - start);
    read_range(store_, {&object_, start, end, [&](ByteView more) { append(block_, more); }}, stop_);
    return {start, block_};
  }
  block_.resize(end - start);
  const auto first = static_cast<std::uint32_t>(start / chunk_size_);
  std::vector<std::uint32_t> bad;
  fetch_chunks(first, static_cast<std::uint32_t>((end - 1) / chunk_size_ + 1), first, bad);
  for (int tries = 1; !bad.empty(); ++tries) {
    if (tries == kMostFetches) throw Damaged(cat("the chunk at byte ", bad.front() * chunk_size_));
    for (const std::uint32_t chunk : std::exchange(bad, {})) fetch_chunks(chunk, chunk + 1, first, bad);
  }
  return {start, block_};
}

}  // namespace ptx::store
