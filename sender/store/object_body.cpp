#include "sender/store/object_body.hpp"

#include <algorithm>
#include <utility>

#include "common/gcs/crc32c.hpp"

namespace ptx::sender {

std::uint32_t MemoryBody::crc32c() { return gcs::crc32c(bytes_); }

RoundProgress::RoundProgress(Meter& meter, std::uint64_t bytes_done, std::uint64_t bytes_total)
    : meter_(meter), done_(bytes_done), total_(bytes_total) {
  meter_.set_position(done_, total_);
}

void RoundProgress::move(std::uint64_t from, std::uint64_t to) {
  const std::lock_guard lock(mutex_);
  done_ = done_ - from + to;
  meter_.set_position(done_, total_);
}

FileBody::FileBody(std::shared_ptr<SourceFile> file, std::uint32_t chunk_size, Clock& clock, const Stop& stop,
                   RoundProgress& progress)
    : file_(std::move(file)), chunk_size_(chunk_size), reader_(clock, stop, chunk_size), progress_(progress) {}

FileBody::~FileBody() { progress_.move(position_, size()); }

ByteView FileBody::read(std::uint64_t offset) {
  if (offset < chunk_start_ || offset >= chunk_start_ + chunk_.size()) {
    chunk_ = {};
    chunk_start_ = offset - offset % chunk_size_;
    chunk_ = reader_.read(file_, static_cast<std::uint32_t>(offset / chunk_size_));
  }
  if (chunk_start_ == checksummed_) {
    crc_ = gcs::crc32c(chunk_, crc_);
    checksummed_ += chunk_.size();
    progress_.meter().note_progress();
  }
  return chunk_.subspan(offset - chunk_start_);
}

void FileBody::checksum_up_to(std::uint64_t offset) {
  while (checksummed_ < offset) read(checksummed_);
}

std::uint32_t FileBody::crc32c() {
  checksum_up_to(size());
  return crc_;
}

std::vector<Hash> FileBody::hashes() {
  std::vector<Hash> hashes((size() + chunk_size_ - 1) / chunk_size_);
  checksum_up_to(size());
  for (std::uint32_t chunk = 0; chunk < hashes.size(); ++chunk) hashes[chunk] = file_->known_hash(chunk).value();
  return hashes;
}

void FileBody::check() {
  progress_.meter().set_activity(Activity::checking);
  while (checksummed_ < size()) {
    read(checksummed_);
    progress_.move(std::exchange(position_, checksummed_), checksummed_);
  }
}

void FileBody::continue_at(std::uint64_t offset) {
  progress_.move(std::exchange(position_, offset), offset);
  if (checksummed_ < offset) progress_.meter().set_activity(Activity::checking);
  checksum_up_to(offset);
  progress_.meter().set_activity(Activity::moving);
}

void FileBody::count_sent(std::size_t size) {
  const std::uint64_t from = std::exchange(position_, position_ + size);
  progress_.move(from, position_);
  progress_.meter().count_moved(size);
  first_sent_ = std::min(first_sent_, from);
  if (position_ <= furthest_) return;
  progress_.meter().count_carried(position_ - std::max(from, furthest_));
  furthest_ = position_;
}

}  // namespace ptx::sender
