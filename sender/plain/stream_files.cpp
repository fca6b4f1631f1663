#include "sender/plain/stream_files.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "common/base/text.hpp"

namespace ptx::sender {
namespace {

constexpr unsigned kMostSpoiledStreams = 3;
/// Hashing a log holds the stream up, so a larger one is hashed only once it has been seen to grow.
constexpr std::uint64_t kLargestLogHashedUnasked = 64 * kMiB;

}  // namespace

StreamFiles::StreamFiles(SnapshotSource& source, Session& session) : source_(source), session_(session) { refresh(); }

void StreamFiles::refresh() {
  source_.look_for_more();
  planned_ = snapshot_ = source_.latest(session_.stop());
  markers_ = checkpoint::find_markers(listing().entries());
  order_.resize(listing().size());
  std::iota(order_.begin(), order_.end(), 0);
  order_ = checkpoint::plan_naming(markers_, std::move(order_)).order;
  sent_.assign(listing().size(), std::nullopt);
  // The old reader may hold a file that has been replaced since.
  reader_.emplace(session_.clock(), session_.stop(), listing().chunk_size());
  tally_ = {};
  problems_.clear();
}

std::optional<Trouble> StreamFiles::try_to_open(EntryIndex planned) {
  const std::string& path = listing()[planned].path;
  const std::span<const Entry> entries = snapshot_->listing.entries();
  // A later listing has every planned entry, in the same order and with more in between.
  const auto place = std::find_if(entries.begin() + std::min<std::ptrdiff_t>(planned, std::ssize(entries)),
                                  entries.end(), [&](const Entry& entry) { return entry.path == path; });
  if (place == entries.end()) return Trouble{kVanished.problem};
  entry_ = static_cast<EntryIndex>(place - entries.begin());
  const Entry& listed = opened();
  if (listed.kind == EntryKind::skipped) return Trouble{listed.problem()};
  if (listed.kind != EntryKind::file) return std::nullopt;
  if (const auto earlier = given_up_.find(path); earlier != given_up_.end()) return earlier->second;
  for (const checkpoint::Marker& marker : markers_) {
    if (marker.entry != planned) continue;
    for (const EntryIndex file : marker.vouches_for) {
      if (!sent_[file] && listing()[file].reason() != Reason::never_sent)
        return Trouble{checkpoint::explain_held_back(listing()[file].path)};
    }
  }
  const std::shared_ptr<SourceFile>& file = snapshot_->files[entry_];
  // The source has waited for this one already.
  if (const std::optional<Trouble> trouble = file->trouble()) return Trouble{trouble->problem};
  source_.will_send(*snapshot_, entry_);
  try {
    if (listed.size > 0 && listed.size <= kLargestLogHashedUnasked && file->is_log()) reader_->hash_log(file);
    first_chunk_ = reader_->read(file, 0);
    return std::nullopt;
  } catch (const Unreadable& error) {
    return error.trouble;
  }
}

bool StreamFiles::open(EntryIndex entry) {
  session_.stop().check();
  next_chunk_ = 0;
  std::optional<Trouble> trouble = try_to_open(entry);
  if (trouble && trouble->relist) {
    snapshot_ = source_.latest(session_.stop());
    trouble = try_to_open(entry);
  }
  const Entry& listed = trouble ? listing()[entry] : opened();
  if (trouble) {
    problems_.push_back(make_report(listed.path, listed.size, FileStatus::undelivered, trouble->problem));
    return false;
  }
  sent_[entry] = listed.revision;
  tally_.add(listed);
  session_.meter().set_file(listed.path);
  return true;
}

bool StreamFiles::is_unchanged() const {
  const SourceFile& file = *snapshot_->files[entry_];
  try {
    const std::optional<fs::Status> status = fs::status_of(file.disk_path());
    if (!status) return false;
    const bool hashed = file.is_log() && file.known_hash(snapshot_->listing.chunks_of(entry_).size() - 1);
    return status->unchanged_since(file.listed()) || (hashed && status->size > file.listed().size);
  } catch (const fs::SystemError&) {
    return true;  // If the trouble lasts, read() will report it.
  }
}

ByteView StreamFiles::read() {
  if (next_chunk_ == snapshot_->listing.chunks_of(entry_).size()) return {};
  const std::uint32_t chunk = next_chunk_++;
  if (chunk == 0) return first_chunk_;
  try {
    return reader_->read(snapshot_->files[entry_], chunk);
  } catch (const Unreadable& error) {
    if (++streams_spoiled_[opened().path] == kMostSpoiledStreams || !error.trouble.relist)
      given_up_[opened().path] = {error.trouble.problem};
    throw Error(ErrorKind::link, cat(quote(opened().path), ": ", printable(error.what())));
  }
}

void StreamFiles::look_again() {
  const std::size_t named = problems_.size();
  while (problems_.size() == named) {
    // Until it is acknowledged, a pinned version stays on offer and hides any newer one.
    source_.acknowledge(*snapshot_, {});
    const bool doubted = source_.disowns(*snapshot_, {}, session_.stop());
    if (doubted) snapshot_ = source_.latest(session_.stop());
    if (snapshot_ != planned_) name_changes();
    if (!doubted) return;
  }
}

void StreamFiles::name_changes() {
  std::unordered_map<std::string_view, std::optional<std::uint32_t>> sent;
  for (EntryIndex entry = 0; entry < listing().size(); ++entry) sent.emplace(listing()[entry].path, sent_[entry]);
  for (EntryIndex index = 0; index < snapshot_->listing.size(); ++index) {
    const Entry& entry = snapshot_->listing[index];
    const auto planned = sent.find(entry.path);
    const bool is_newer = planned != sent.end() && planned->second.value_or(entry.revision) != entry.revision &&
                          entry.kind == EntryKind::file && !snapshot_->files[index]->is_log();
    if (!is_newer && (planned != sent.end() || entry.is_folder())) continue;
    problems_.push_back({entry.path, entry.size, FileStatus::undelivered,
                         "it was still being written while the stream went out; send it again", Reason::changing});
  }
}

}  // namespace ptx::sender
