#include "receiver/sources/shared_base.hpp"

#include <algorithm>
#include <utility>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/wire/reply.hpp"

namespace ptx::receiver {
namespace {

constexpr std::size_t kMostCandidates = 16;
constexpr std::size_t kMostFilesNamed = 3;

/// The indices of the local files that have the entry's size or name, the likeliest first.
std::vector<std::size_t> candidates_for(const Entry& entry, std::span<const fs::FoundFile> local) {
  std::vector<std::size_t> candidates;
  for (const auto& [same_size, same_name] : {std::pair(true, true), std::pair(true, false), std::pair(false, true)}) {
    for (std::size_t i = 0; i < local.size() && candidates.size() < kMostCandidates; ++i) {
      if ((local[i].status.size == entry.size) == same_size &&
          (fs::name_of(local[i].path) == fs::name_of(entry.path)) == same_name) {
        candidates.push_back(i);
      }
    }
  }
  return candidates;
}

}  // namespace

ByteView SharedBase::Reader::read(const SharedBase& base, const wire::BaseChunk& chunk) {
  if (chunk.index >= base.listing_.chunk_count()) return {};
  return read(base.paths_[base.listing_.place_of(chunk.index).entry], base.listing_, chunk.index, chunk.hash);
}

ByteView SharedBase::Reader::read(const std::string& path, const Listing& listing, ChunkIndex chunk, const Hash& hash) {
  if (buffered_ == hash && file_ && file_->name() == path) return buffer_;
  buffered_.reset();
  const ChunkPlace place = listing.place_of(chunk);
  try {
    if (!file_ || file_->name() != path) file_ = fs::File::open_to_read(path);
    // A short chunk matches only where the file ends too, or a sender could read a file out by guessing byte by byte.
    buffer_.resize(listing.chunk_size());
    buffer_.resize(file_->read_at(place.offset, buffer_));
  } catch (const fs::SystemError&) {
    return {};  // It counts as a difference, and is reported as one.
  }
  if (buffer_.size() != place.size || hash_of(buffer_) != hash) return {};
  buffered_ = hash;
  return buffer_;
}

SharedBase::SharedBase(ByteView encoded, std::span<const fs::FoundFile> local, Session& session)
    : id_(hash_of(encoded)),
      files_(wire::BaseFiles::decode(encoded)),
      session_(session),
      paths_(listing_.size()),
      states_(listing_.chunk_count(), State::lacking) {
  for (EntryIndex entry = 0; entry < listing_.size(); ++entry) find_copy(entry, local);
  tell_of_missing_files();
}

void SharedBase::find_copy(EntryIndex entry, std::span<const fs::FoundFile> local) {
  const Range chunks = listing_.chunks_of(entry);
  const std::vector<ChunkIndex> samples = wire::sampled_chunks(chunks);
  Reader reader;
  std::size_t best = 0;
  std::size_t most_matches = 0;
  for (const std::size_t candidate : candidates_for(listing_[entry], local)) {
    if (most_matches == samples.size()) break;
    session_.stop().check();
    std::size_t matches = 0;
    for (std::size_t i = 0; i < samples.size(); ++i) {
      if (!reader.read(local[candidate].path, listing_, samples[i], files_.samples[entry][i]).empty()) ++matches;
    }
    if (matches > most_matches) best = candidate;
    most_matches = std::max(most_matches, matches);
  }
  if (most_matches == 0) return;
  paths_[entry] = local[best].path;
  copies_.push_back(best);
  std::fill(states_.begin() + chunks.begin, states_.begin() + chunks.end, State::trusted);
  if (most_matches < samples.size()) in_doubt_.push_back(entry);
}

void SharedBase::tell_of_missing_files() {
  std::vector<const Entry*> missing;
  for (EntryIndex entry = 0; entry < listing_.size(); ++entry) {
    if (paths_[entry].empty()) missing.push_back(&listing_[entry]);
  }
  if (missing.empty()) return;
  std::stable_sort(missing.begin(), missing.end(), [](const Entry* a, const Entry* b) { return a->size > b->size; });
  std::string names;
  for (std::size_t i = 0; i < std::min(missing.size(), kMostFilesNamed); ++i) {
    names += cat(i == 0 ? "" : ", ", quote(fs::name_of(missing[i]->path)), " (", format_size(missing[i]->size), ')');
  }
  if (missing.size() > kMostFilesNamed) names += cat(" and ", missing.size() - kMostFilesNamed, " more");
  if (session_.options().bases.empty()) {
    session_.notice_once(
        Severity::note, NoticeCode::base_offered,
        cat("the sender has a base: ", names, ". If this machine has it too, name it with --base, and less will move"));
  } else {
    session_.notice_once(
        Severity::warning, NoticeCode::base_unused,
        cat("--base: it has no copy of the sender's ", names, ". Everything still arrives, but more may have to move"));
  }
}

Ranges SharedBase::chunks_in_state(Range chunks, State state) const {
  Ranges found;
  for_each_index({chunks}, [&](ChunkIndex chunk) {
    if (states_[chunk] == state) extend(found, chunk);
  });
  return found;
}

/// An attempt that fails keeps what it has established.
void SharedBase::compare_in_full(EntryIndex entry, const AskHashes& ask) {
  const Range chunks = listing_.chunks_of(entry);
  Reader reader;
  const auto take = [&](const wire::Frame& frame) {
    if (std::holds_alternative<wire::Unavailable>(frame)) {
      std::replace(states_.begin() + chunks.begin, states_.begin() + chunks.end, State::trusted, State::lacking);
    }
    const auto* run = std::get_if<wire::Hashes>(&frame);
    for (ChunkIndex i = 0; run != nullptr && i < run->hashes.size(); ++i) {
      const ChunkIndex chunk = run->first + i;
      if (chunk < chunks.begin || chunk >= chunks.end || states_[chunk] != State::trusted) continue;
      session_.stop().check();
      const bool differs = reader.read(paths_[entry], listing_, chunk, run->hashes[i]).empty();
      states_[chunk] = differs ? State::lacking : State::verified;
      session_.meter().note_progress();
    }
  };
  // A request is cut to its limit of ranges, so it may take several.
  for (Ranges unproven = chunks_in_state(chunks, State::trusted); !unproven.empty();) {
    ask(unproven, take);
    Ranges left = chunks_in_state(chunks, State::trusted);
    if (left == unproven) wire::reject_damaged_reply();
    unproven = std::move(left);
  }

  std::uint64_t differing = 0;
  for_each_index(chunks_in_state(chunks, State::lacking),
                 [&](ChunkIndex chunk) { differing += listing_.place_of(chunk).size; });
  if (differing == 0) return;
  session_.notice_once(
      Severity::warning, NoticeCode::base_differs,
      cat("--base: ", quote(paths_[entry]), " differs from the sender's copy in ", format_size(differing), " of ",
          format_size(listing_[entry].size), ". The rest is used, and everything still arrives"));
}

Ranges SharedBase::lacking(const AskHashes& ask) {
  const std::lock_guard lock(mutex_);
  for (; !in_doubt_.empty(); in_doubt_.pop_back()) compare_in_full(in_doubt_.back(), ask);
  return chunks_in_state({0, listing_.chunk_count()}, State::lacking);
}

void SharedBase::report_lacking(ChunkIndex chunk) {
  const std::lock_guard lock(mutex_);
  if (chunk >= states_.size()) return;
  const State state = std::exchange(states_[chunk], State::lacking);
  if (state == State::lacking) return;
  const EntryIndex entry = listing_.place_of(chunk).entry;
  if (state == State::verified) {
    // The file has changed since it was compared.
    const Range chunks = listing_.chunks_of(entry);
    std::replace(states_.begin() + chunks.begin, states_.begin() + chunks.end, State::verified, State::trusted);
  }
  if (std::find(in_doubt_.begin(), in_doubt_.end(), entry) == in_doubt_.end()) in_doubt_.push_back(entry);
}

}  // namespace ptx::receiver
