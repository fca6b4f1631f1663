#include "receiver/reuse/chunk_store.hpp"

#include <algorithm>
#include <utility>

#include "receiver/reuse/base_index.hpp"

namespace ptx::receiver {
namespace {

constexpr std::size_t kMostOpenFiles = 8;
constexpr std::uint64_t kWritebackBytes = 4 * kMiB;

bool is_blank(ByteView bytes) {
  return bytes.empty() || (bytes[0] == 0 && std::equal(bytes.begin() + 1, bytes.end(), bytes.begin()));
}

/// A part of a partial file that was never written reads as zeros, a page at a time.
bool has_a_blank_page(ByteView bytes) {
  for (; !bytes.empty(); bytes = bytes.subspan(std::min<std::size_t>(bytes.size(), kSmallestChunk))) {
    if (is_blank(bytes.first(std::min<std::size_t>(bytes.size(), kSmallestChunk)))) return true;
  }
  return false;
}

}  // namespace

std::optional<fs::File> ChunkStore::find_partial(const std::string& path) const {
  const Destination& destination = job_.destination;
  std::optional<fs::File> file = destination.downloads().find_file(Destination::partial_name(path));
  if (file || destination.is_exclusive()) return file;
  return destination.downloads().find_file(destination.private_name(path));
}

ByteView ChunkStore::read(Side side, const std::string& path, std::uint64_t offset, std::size_t size) {
  auto open = std::find_if(readable_.begin(), readable_.end(),
                           [&](const OpenFile& file) { return file.side == side && file.path == path; });
  if (open == readable_.end()) {
    if (!tree_) tree_.emplace(*job_.destination.root());
    if (readable_.size() == kMostOpenFiles) readable_.pop_back();
    readable_.push_front({side, path, side == Side::partial ? find_partial(path) : tree_->find_file(path)});
    open = readable_.begin();
  }
  if (!open->file) return {};
  buffer_.resize(std::max(buffer_.size(), size));
  return {buffer_.data(), open->file->read_at(offset, {buffer_.data(), size})};
}

bool ChunkStore::read_if_equal(Side side, const std::string& path, std::uint64_t offset, std::size_t size,
                               const Hash& hash) {
  // A short chunk matches a file only where that ends too. Otherwise a sender could read the file out, by guessing one
  // more byte of it with each entry or listing.
  const bool must_end = size < job_.listing.chunk_size();
  try {
    const ByteView bytes = read(side, path, offset, size + (must_end ? 1 : 0));
    return bytes.size() == size && hash_of(bytes) == hash;
  } catch (const fs::SystemError&) {
    return false;  // It can be fetched.
  }
}

bool ChunkStore::copy_if_equal(Side side, const std::string& path, std::uint64_t offset, const Check& check) {
  const ChunkPlace place = job_.listing.place_of(check.chunk);
  if (!read_if_equal(side, path, offset, place.size, check.hash)) return false;
  const bool in_place = side == Side::partial && offset == place.offset && path == job_.listing[place.entry].path;
  if (!in_place) write(place, {buffer_.data(), place.size});
  return true;
}

bool ChunkStore::look_for(const Check& check) {
  const ChunkPlace place = job_.listing.place_of(check.chunk);
  const std::string& path = job_.listing[place.entry].path;
  if (check.compare_only) {
    const ByteView bytes = read(Side::published, path, place.offset, place.size);
    return bytes.size() == place.size && hash_of(bytes) == check.hash;
  }
  if (job_.source.whole_file_check(place.entry) != nullptr) return look_without_hash(place);
  if (check.twin) {
    const ChunkPlace twin = job_.listing.place_of(*check.twin);
    const std::string& twin_path = job_.listing[twin.entry].path;
    return copy_if_equal(Side::partial, twin_path, twin.offset, check) ||
           copy_if_equal(Side::published, twin_path, twin.offset, check);
  }
  const Target& target = inventory_[place.entry];
  if (place.offset < target.partial_bytes && copy_if_equal(Side::partial, path, place.offset, check)) return true;
  if (target.has_file() && copy_if_equal(Side::published, path, place.offset, check)) return true;
  const std::span<const std::string> similar = chooser_.similar_to(place.entry);
  const auto has_it = [&](const std::string& other) {
    return copy_if_equal(Side::published, other, place.offset, check);
  };
  return std::any_of(similar.begin(), similar.end(), has_it) || copy_from_bases(check);
}

bool ChunkStore::copy_from_bases(const Check& check) {
  const ChunkPlace place = job_.listing.place_of(check.chunk);
  buffer_.resize(std::max<std::size_t>(buffer_.size(), place.size));
  const MutableByteView bytes(buffer_.data(), place.size);
  if (!job_.base_index.find(check.hash, bytes)) return false;
  write(place, bytes);
  return true;
}

/// Takes whatever looks written on trust. The check of the whole file has the last word.
bool ChunkStore::look_without_hash(const ChunkPlace& place) {
  const std::string& path = job_.listing[place.entry].path;
  const ByteView partial = read(Side::partial, path, place.offset, place.size);
  if (partial.size() == place.size && !has_a_blank_page(partial)) return true;
  // The last chunk of a shorter file is fetched, to show early whether that file is a start of this one.
  const Target& target = inventory_[place.entry];
  const bool may_be_start = target.has_file() && target.existing->size < job_.listing[place.entry].size &&
                            !job_.source.whole_file_check(place.entry)->is_packed() && job_.pin_of(place.entry).empty();
  if (!may_be_start || place.offset + place.size >= target.existing->size) return false;
  const ByteView published = read(Side::published, path, place.offset, place.size);
  if (published.size() == place.size) write(place, published);
  return published.size() == place.size;
}

bool ChunkStore::has_open(EntryIndex entry) const {
  if (!written_ || written_entry_ != entry) return false;
  if (job_.destination.is_exclusive()) return true;
  // Another receiver may have made the file private, and then it must not change.
  const auto named = job_.destination.downloads().status(Destination::partial_name(job_.listing[entry].path));
  return named && named->inode == written_->status().inode;
}

void ChunkStore::write(const ChunkPlace& place, ByteView bytes) {
  if (!has_open(place.entry)) {
    close_written();
    Target& target = inventory_[place.entry];
    written_ = job_.destination.open_partial(Destination::partial_name(job_.listing[place.entry].path),
                                             target.partial_in_use ? fs::Access::write : fs::Access::write_or_create);
    written_entry_ = place.entry;
    target.partial_in_use = true;
  }
  const std::uint64_t end = place.offset + bytes.size();
  if (place.offset >= inventory_[place.entry].partial_bytes && is_blank(bytes)) {
    // It stays a hole. Only the full size is sure to cut off nothing that another thread has written.
    if (written_->status().size < end) written_->truncate(job_.listing[place.entry].size);
    return;
  }
  written_->write_at(place.offset, bytes);
  if (end / kWritebackBytes != place.offset / kWritebackBytes) {
    const std::uint64_t span = std::min(end, std::max<std::uint64_t>(kWritebackBytes, bytes.size()));
    written_->start_writeback(end - span, span);
  }
}

bool ChunkStore::continues_existing(const ChunkPlace& place) {
  const std::string& path = job_.listing[place.entry].path;
  const std::size_t size = std::min<std::uint64_t>(place.size, inventory_[place.entry].existing->size - place.offset);
  readable_.clear();
  const Hash existing = hash_of(read(Side::published, path, place.offset, size));
  return existing == hash_of(read(Side::partial, path, place.offset, size));
}

ByteView ChunkStore::read_chunk(ChunkIndex chunk, const Hash& hash) {
  if (base_chunk_is_ == std::pair(chunk, hash)) return base_chunk_;
  const ChunkPlace place = job_.listing.place_of(chunk);
  for (const Side side : {Side::partial, Side::published}) {
    if (side == Side::partial && !inventory_[place.entry].partial_in_use) continue;
    if (!read_if_equal(side, job_.listing[place.entry].path, place.offset, place.size, hash)) continue;
    base_chunk_.swap(buffer_);
    base_chunk_.resize(place.size);
    base_chunk_is_ = {chunk, hash};
    return base_chunk_;
  }
  return {};
}

void ChunkStore::close_written() {
  if (written_) std::exchange(written_, std::nullopt)->close();
}

void ChunkStore::close_files() {
  readable_.clear();
  tree_.reset();
  close_written();
}

}  // namespace ptx::receiver
