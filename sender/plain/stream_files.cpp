#include "sender/plain/stream_files.hpp"

#include "common/base/text.hpp"

namespace ptx::sender {
namespace {

constexpr unsigned kMostSpoiledStreams = 3;
/// Pinning holds the stream up, so a larger log is pinned only once it has been seen to grow.
constexpr std::uint64_t kLargestLogPinnedUnasked = 64 * kMiB;

}  // namespace

StreamFiles::StreamFiles(SnapshotSource& source, Session& session) : source_(source), session_(session) { refresh(); }

void StreamFiles::refresh() {
  snapshot_ = source_.latest(session_.stop());
  // The old reader may hold a file that has been replaced since.
  reader_.emplace(session_.clock(), session_.stop(), listing().chunk_size());
  tally_ = {};
  problems_.clear();
}

std::optional<Trouble> StreamFiles::try_to_open(EntryIndex entry) {
  const Entry& listed = listing()[entry];
  if (listed.kind == EntryKind::skipped) return Trouble{listed.detail};
  if (listed.kind != EntryKind::file) return std::nullopt;
  if (const auto earlier = given_up_.find(entry); earlier != given_up_.end()) return earlier->second;
  const std::shared_ptr<SourceFile>& file = snapshot_->files[entry];
  // The source has waited for this one already.
  if (const std::optional<Trouble> trouble = file->trouble()) return Trouble{trouble->reason};
  try {
    if (listed.size > 0 && listed.size <= kLargestLogPinnedUnasked && file->is_log()) reader_->pin(file);
    first_chunk_ = reader_->read(file, 0);
    return std::nullopt;
  } catch (const Unreadable& error) {
    return Trouble{error.what(), error.relist()};
  }
}

bool StreamFiles::open(EntryIndex entry) {
  session_.stop().check();
  entry_ = entry;
  next_chunk_ = 0;
  std::optional<Trouble> trouble = try_to_open(entry);
  if (trouble && trouble->relist) {
    snapshot_ = source_.latest(session_.stop());
    trouble = try_to_open(entry);
  }
  const Entry& listed = listing()[entry];
  if (trouble) {
    problems_.push_back({listed.path, listed.size, FileStatus::undelivered, printable(trouble->reason)});
    return false;
  }
  tally_.add(listed);
  session_.meter().set_file(listed.path);
  return true;
}

bool StreamFiles::is_unchanged() const {
  const SourceFile& file = *snapshot_->files[entry_];
  try {
    const std::optional<fs::Status> status = fs::status_of(file.disk_path());
    if (!status) return false;
    const bool pinned = file.is_log() && file.known_hash(listing().chunks_of(entry_).size() - 1);
    return status->unchanged_since(file.listed()) || (pinned && status->size > file.listed().size);
  } catch (const fs::SystemError&) {
    return true;  // If the trouble lasts, read() will report it.
  }
}

ByteView StreamFiles::read() {
  if (next_chunk_ == listing().chunks_of(entry_).size()) return {};
  const std::uint32_t chunk = next_chunk_++;
  if (chunk == 0) return first_chunk_;
  try {
    return reader_->read(snapshot_->files[entry_], chunk);
  } catch (const Unreadable& error) {
    if (++streams_spoiled_[entry_] == kMostSpoiledStreams || !error.relist()) given_up_[entry_] = {error.what()};
    throw Error(ErrorKind::link, cat(quote(listing()[entry_].path), ": ", printable(error.what())));
  }
}

}  // namespace ptx::sender
