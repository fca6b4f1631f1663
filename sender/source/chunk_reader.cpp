#include "sender/source/chunk_reader.hpp"

#include <algorithm>
#include <utility>

#include "sender/source/flaky_disk.hpp"

namespace ptx::sender {
namespace {

/// After this many files, pauses for each of thousands more would only put off the news for hours.
constexpr unsigned kFailuresOfADeadDisk = 4;

[[noreturn]] void give_up(SourceFile& file, const Trouble& trouble) {
  file.set_trouble(trouble);
  throw Unreadable(trouble);
}

}  // namespace

ChunkReader::Sample ChunkReader::sample(const std::shared_ptr<SourceFile>& file, std::uint32_t chunk) {
  stop_.check();
  if (const std::optional<Trouble> trouble = file->trouble()) throw Unreadable(*trouble);
  const std::uint64_t offset = std::uint64_t{chunk} * chunk_size_;
  const std::size_t size = std::min<std::uint64_t>(chunk_size_, file->listed().size - offset);
  if (buffer_.size() < size) buffer_.resize(size);
  const MutableByteView bytes(buffer_.data(), size);
  if (opened_for_ != file) fetch_ = file->fetcher(stop_);
  if (fetch_) {
    opened_for_ = file;
    fetch_(offset, bytes);
    return {bytes, file->listed()};
  }
  const auto take = [&] {
    // Cleared until the read succeeds, so that a retry opens the file afresh, as a remounted drive needs.
    if (std::exchange(opened_for_, nullptr) != file) open_ = file->open();
    if (open_->read_at(offset, bytes) != size) give_up(*file, kChanged);
    const Sample taken{bytes, file->status_of(*open_)};
    opened_for_ = file;
    failures_in_a_row_ = 0;
    return taken;
  };
  try {
    return failures_in_a_row_ < kFailuresOfADeadDisk ? despite_flaky_disk(clock_, stop_, take) : take();
  } catch (const fs::SystemError& error) {
    if (error.is_absence()) give_up(*file, kVanished);
    if (error.may_pass()) ++failures_in_a_row_;
    give_up(*file, {cannot_read(error), error.may_pass(), error.may_pass()});
  }
}

ByteView ChunkReader::read(const std::shared_ptr<SourceFile>& file, std::uint32_t chunk) {
  const auto [bytes, status] = sample(file, chunk);
  if (!status.unchanged_since(file->listed())) {
    // Anything but a log that has grown was half written when it was listed, however well its start matches.
    const bool length_stands =
        status.size == file->listed().size || (status.size > file->listed().size && file->is_log());
    if (!length_stands || !file->known_hash(chunk)) give_up(*file, kChanged);
  }
  if (!file->learn_hash(chunk, hash_of(bytes))) give_up(*file, kChanged);
  return bytes;
}

Hash ChunkReader::hash(const std::shared_ptr<SourceFile>& file, std::uint32_t chunk) {
  if (const std::optional<Trouble> trouble = file->trouble()) throw Unreadable(*trouble);
  if (!file->known_hash(chunk)) read(file, chunk);
  return file->known_hash(chunk).value();
}

Hash ChunkReader::fingerprint(const std::shared_ptr<SourceFile>& file) {
  std::vector<Hash> hashes((file->listed().size + chunk_size_ - 1) / chunk_size_);
  for (std::uint32_t chunk = 0; chunk < hashes.size(); ++chunk) hashes[chunk] = hash(file, chunk);
  return fingerprint_of(hashes);
}

void ChunkReader::hash_log(const std::shared_ptr<SourceFile>& file) {
  const std::uint64_t chunks = (file->listed().size + chunk_size_ - 1) / chunk_size_;
  // If it moved during the first pass, a second pass that agrees shows that it only grew.
  bool moved = false;
  for (int pass = 0; pass < (moved ? 2 : 1); ++pass) {
    for (std::uint32_t chunk = 0; chunk < chunks; ++chunk) {
      const auto [bytes, status] = sample(file, chunk);
      moved = moved || !status.unchanged_since(file->listed());
      if (!file->learn_hash(chunk, hash_of(bytes))) give_up(*file, kChanged);
    }
  }
}

}  // namespace ptx::sender
