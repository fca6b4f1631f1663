#include "receiver/reuse/base_index.hpp"

#include <algorithm>

#include "common/base/text.hpp"
#include "receiver/plan/split_parts.hpp"

namespace ptx::receiver {
namespace {

/// About 50 MiB of memory, for 260 GB at the usual chunk size.
constexpr std::size_t kMostChunksIndexed = 1'000'000;

void warn(Session& session, const std::string& text) {
  session.notice_once(Severity::warning, NoticeCode::base_unused, "--base: " + text);
}

}  // namespace

void BaseIndex::prepare(Source& source, std::uint32_t chunk_size) {
  if (!files_) {
    files_ = fs::search_files(session_.options().bases, session_.stop(),
                              [&](const std::string& text) { warn(session_, text); });
    for (std::size_t file = 0; file < files_->size(); ++file) by_size_.emplace((*files_)[file].status.size, file);
  }
  std::set<std::size_t> shared_tops;
  for (const std::size_t file : source.find_base(*files_)) shared_tops.insert((*files_)[file].top);
  if (chunk_size == chunk_size_ && shared_tops == shared_tops_) return;
  chunk_size_ = chunk_size;
  shared_tops_ = std::move(shared_tops);
  was_of_use_ = was_of_use_ || !shared_tops_.empty();
  passes_.clear();
  places_.clear();
  pass_ = 0;
  std::vector<NamedSize> parts;
  for (const fs::FoundFile& file : *files_) parts.push_back({file.path, file.status.size});
  const std::vector<std::vector<std::uint32_t>> starts = likely_chunk_starts(parts, chunk_size);
  for (std::size_t file = 0; file < parts.size(); ++file) {
    if (shared_tops_.contains((*files_)[file].top)) continue;
    for (const std::uint32_t start : starts[file]) passes_.push_back({file, start});
  }
}

std::size_t BaseIndex::read(const BaseOffset& place, MutableByteView into) {
  try {
    if (!open_ || open_file_ != place.file) open_ = fs::File::open_to_read(files_.value()[place.file].path);
    open_file_ = place.file;
    return open_->read_at(place.offset, into);
  } catch (const fs::SystemError& error) {
    warn(session_, error.what());
    return 0;
  }
}

bool BaseIndex::advance() {
  if (pass_ == passes_.size()) return false;
  if (places_.size() >= kMostChunksIndexed) {
    warn(session_, cat("only its first ", format_size(kMostChunksIndexed * chunk_size_), " are searched"));
    return false;
  }
  session_.stop().check();
  BaseOffset& place = passes_[pass_];
  buffer_.resize(chunk_size_);
  // A short chunk is only ever the end of a file, so a sender cannot read a file out by guessing a byte at a time.
  const std::size_t size = read(place, buffer_);
  if (size != 0) places_.try_emplace(HashKey()(hash_of({buffer_.data(), size})), place);
  place.offset += size;
  if (size < chunk_size_) ++pass_;
  session_.meter().note_progress();
  return true;
}

bool BaseIndex::find(const Hash& hash, MutableByteView chunk) {
  const std::lock_guard lock(mutex_);
  const std::size_t key = HashKey()(hash);
  while (!places_.contains(key)) {
    if (!advance()) return false;
  }
  const bool found = read(places_.at(key), chunk) == chunk.size() && hash_of(chunk) == hash;
  was_of_use_ = was_of_use_ || found;
  return found;
}

std::size_t BaseIndex::read_file(std::size_t file, std::uint64_t offset, MutableByteView into) {
  const std::lock_guard lock(mutex_);
  return read({file, offset}, into);
}

crypto::FileDigest BaseIndex::hash_file(std::size_t file, crypto::FileDigest::Kind kind, const Stop& stop) {
  crypto::FileHasher hasher(kind, files_.value()[file].status.size);
  Bytes block(kDefaultChunk);
  for (std::uint64_t offset = 0;; offset += block.size()) {
    stop.check();
    const std::size_t size = read_file(file, offset, block);
    hasher.update({block.data(), size});
    session_.meter().note_progress();
    if (size < block.size()) return hasher.finish();
  }
}

std::optional<std::size_t> BaseIndex::find_file(std::uint64_t size, const crypto::FileDigest& digest,
                                                const Stop& stop) {
  for (auto [next, end] = by_size_.equal_range(size); next != end; ++next) {
    const std::pair key(next->second, digest.kind);
    if (!digests_.contains(key)) digests_[key] = hash_file(next->second, digest.kind, stop);
    if (digests_[key] != digest) continue;
    was_of_use_ = true;
    return next->second;
  }
  return std::nullopt;
}

void BaseIndex::report() {
  if (empty() || was_of_use_ || session_.meter().carried() == 0) return;
  session_.notice(Severity::note, NoticeCode::base_unused,
                  "nothing in --base could be used. For a model to be the base of another, both ends must give the "
                  "same one as --base");
}

}  // namespace ptx::receiver
