#include "sender/store/file_body.hpp"

#include <algorithm>
#include <utility>

namespace ptx::sender {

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
                   RoundProgress& progress, bool is_counted)
    : Body(file->listed().size),
      file_(std::move(file)),
      chunk_size_(chunk_size),
      reader_(clock, stop, chunk_size),
      progress_(progress),
      is_counted_(is_counted) {}

FileBody::~FileBody() { move_to(size()); }

void FileBody::move_to(std::uint64_t position) {
  if (is_counted_) progress_.move(position_, position);
  position_ = position;
}

store::Body::Block FileBody::load(std::uint64_t offset) {
  const std::uint64_t start = offset - offset % chunk_size_;
  if (before_last_chunk_ && start + chunk_size_ >= size()) before_last_chunk_();
  const ByteView chunk = reader_.read(file_, static_cast<std::uint32_t>(offset / chunk_size_));
  if (start == checksummed()) progress_.meter().note_progress();
  return {start, chunk};
}

std::vector<Hash> FileBody::hashes() {
  std::vector<Hash> hashes((size() + chunk_size_ - 1) / chunk_size_);
  checksum_up_to(size());
  for (std::uint32_t chunk = 0; chunk < hashes.size(); ++chunk) hashes[chunk] = file_->known_hash(chunk).value();
  return hashes;
}

Hash FileBody::fingerprint(std::uint64_t size, std::uint32_t chunk_size) {
  if (size == this->size() && chunk_size == chunk_size_) return reader_.fingerprint(file_);
  std::vector<Hash> hashes;
  Bytes chunk;
  for (std::uint64_t offset = 0; offset < size; offset += chunk_size) {
    chunk.clear();
    copy(offset, std::min<std::uint64_t>(chunk_size, size - offset), chunk);
    hashes.push_back(hash_of(chunk));
  }
  return fingerprint_of(hashes);
}

void FileBody::check(const std::function<void(ByteView)>& visit) {
  progress_.meter().set_activity(Activity::checking);
  for (std::uint64_t offset = visit ? 0 : checksummed(); offset < size();) {
    const ByteView chunk = read(offset);
    if (visit) visit(chunk);
    progress_.meter().note_progress();
    move_to(offset += chunk.size());
  }
}

void FileBody::continue_at(std::uint64_t done) {
  move_to(done);
  if (checksummed() < done) progress_.meter().set_activity(Activity::checking);
  checksum_up_to(done);
  progress_.meter().set_activity(Activity::moving);
}

void FileBody::count_sent_as(std::uint64_t moved, std::uint64_t position) {
  const std::uint64_t from = position_;
  move_to(position);
  progress_.meter().count_moved(moved);
  if (position == size() && on_sent_) std::exchange(on_sent_, nullptr)();
  first_sent_ = std::min(first_sent_, from);
  if (position_ <= furthest_) return;
  progress_.meter().count_carried(position_ - std::max(from, furthest_));
  furthest_ = position_;
}

}  // namespace ptx::sender
