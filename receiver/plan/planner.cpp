#include "receiver/plan/planner.hpp"

#include <algorithm>
#include <set>
#include <utility>

namespace ptx::receiver {
namespace {

constexpr std::size_t kMostChunksInBatch = 16384;
constexpr std::uint64_t kMostBytesToHash = 256 * kMiB;
constexpr std::uint64_t kMostBytesToCheck = 4 * kMiB;
constexpr std::size_t kMostChecks = 256;
constexpr unsigned kMostFailures = 8;
/// A window moves, and is asked for, in this many steps. So several requests run at once, and none is tiny.
constexpr std::uint32_t kWindowSteps = 8;

std::uint32_t step_of(std::uint32_t window) { return std::max(window / kWindowSteps, 1U); }

std::size_t slot(Track track) { return static_cast<std::size_t>(track); }

bool has_room(const Ranges& ranges, ChunkIndex next, std::size_t most) {
  return ranges.size() < most || ranges.back().end == next;
}

}  // namespace

Planner::Planner(const Listing& listing, Limits limits)
    : listing_(listing),
      limits_(limits),
      files_(listing.size()),
      chunks_(listing.chunk_count()),
      hashes_(listing.chunk_count()),
      twins_(hashes_) {}

void Planner::set_phase(FileState& file, Phase phase) {
  if (file.phase == Phase::comparing) --files_comparing_;
  if (phase == Phase::comparing) ++files_comparing_;
  file.phase = phase;
}

void Planner::set_bytes_left(FileState& file, std::uint64_t bytes) {
  bytes_left_ = bytes_left_ - file.bytes_left + bytes;
  file.bytes_left = bytes;
}

void Planner::set_rechecking(ChunkIndex chunk, bool rechecking) {
  if (chunks_[chunk].rechecking) --chunks_rechecking_;
  if (rechecking) ++chunks_rechecking_;
  chunks_[chunk].rechecking = rechecking;
}

void Planner::compare(EntryIndex entry, std::uint32_t chunks) {
  FileState& file = files_[entry];
  set_phase(file, Phase::comparing);
  file.chunks_left = chunks;
  set_bytes_left(file, listing_[entry].size);
  const ChunkIndex first = listing_.chunks_of(entry).begin;
  for (ChunkIndex chunk = first; chunk < first + chunks; ++chunk) start(chunk);
}

void Planner::build(EntryIndex entry, const BuildPlan& plan) {
  const Range range = listing_.chunks_of(entry);
  FileState& file = files_[entry];
  set_phase(file, Phase::building);
  file.plan = plan;
  file.chunks_left = range.size();
  set_bytes_left(file, listing_[entry].size);
  for (ChunkIndex chunk = range.begin; chunk < range.end; ++chunk) {
    if (is_local(chunk)) chunks_[chunk] = {.hash_known = chunks_[chunk].hash_known};
  }
  // A chunk that the comparison still has in hand joins the build when its result comes in.
  for (ChunkIndex chunk = range.begin; chunk < range.end; ++chunk) {
    if (chunks_[chunk].state == State::idle && plan.gate.value_or(chunk) == chunk) start(chunk);
  }
}

void Planner::abandon(EntryIndex entry) {
  set_phase(files_[entry], Phase::idle);
  set_bytes_left(files_[entry], 0);
  // Its chunks stay in the queues, which pass over idle ones.
  const Range range = listing_.chunks_of(entry);
  for (ChunkIndex chunk = range.begin; chunk < range.end; ++chunk) {
    end_fetch(chunk);
    set_rechecking(chunk, false);
    chunks_[chunk].state = State::idle;
  }
  for (ChunkIndex chunk = range.begin; chunk < range.end; ++chunk) wake_waiters_of(chunk);
}

Track Planner::track_of(const ChunkPlace& place) const {
  const FileState& file = files_[place.entry];
  return file.phase == Phase::comparing || place.offset < file.plan.local_bytes ? Track::held : Track::missing;
}

bool Planner::is_local(ChunkIndex chunk) const {
  return chunks_[chunk].state == State::held || chunks_[chunk].state == State::matched;
}

void Planner::start(ChunkIndex chunk) {
  const ChunkPlace place = listing_.place_of(chunk);
  if (chunks_[chunk].hash_known || !files_[place.entry].plan.hashed) {
    route(chunk);
    return;
  }
  const Track track = track_of(place);
  chunks_[chunk].state = State::unhashed;
  set_rechecking(chunk, track == Track::held);
  unhashed_[slot(track)].push(chunk);
  if (track == Track::missing) unhashed_missing_bytes_ += place.size;
  ++queueings_;
}

/// Sends a chunk whose hash is known to the cheapest way of getting it that has not been tried.
void Planner::route(ChunkIndex chunk) {
  const ChunkPlace place = listing_.place_of(chunk);
  const Track track = track_of(place);
  set_rechecking(chunk, false);
  const bool may_be_local = track == Track::held || files_[place.entry].plan.has_similar;
  if (may_be_local && !chunks_[chunk].looked_locally) {
    queue_check(chunk, track);
    return;
  }
  chunks_[chunk].looked_locally = true;
  const std::optional<ChunkIndex> twin = usable_twin(chunk);
  if (twin && is_local(*twin)) {
    queue_check(chunk, Track::missing);
    return;
  }
  // Others may be waiting for a chunk that was wanted once, its base among them, so it does not go back to waiting.
  const std::optional<ChunkIndex> awaited = twin || chunks_[chunk].twin_failed ? twin : awaited_base(place);
  if (awaited) {
    chunks_[chunk].state = State::waiting;
    waiters_[*awaited].push_back(chunk);
  } else {
    want(chunk);
  }
}

/// A chunk with the same hash that is here or on its way. One that is itself waiting would not do: that could loop.
std::optional<ChunkIndex> Planner::usable_twin(ChunkIndex chunk) const {
  if (!chunks_[chunk].hash_known || chunks_[chunk].twin_failed || limits_.window) return std::nullopt;
  const std::optional<ChunkIndex> twin = twins_.find(chunk);
  if (!twin || *twin == chunk) return std::nullopt;
  const State state = chunks_[*twin].state;
  return is_local(*twin) || state == State::wanted || state == State::fetching ? twin : std::nullopt;
}

std::optional<ChunkIndex> Planner::awaited_base(const ChunkPlace& place) const {
  const std::optional<EntryIndex> base = files_[place.entry].plan.base;
  if (!base || *base >= place.entry || files_[*base].phase != Phase::building) return std::nullopt;
  // Where two versions differ in size, the bytes that were added lie either after the chunk or before it.
  const std::uint64_t base_size = listing_[*base].size;
  const std::uint64_t from_end = std::min(base_size, listing_[place.entry].size - place.offset);
  const std::uint64_t shifted = base_size - from_end;
  for (const std::uint64_t offset : {shifted + place.size - 1, shifted, place.offset}) {
    const auto chunk = static_cast<ChunkIndex>(listing_.chunks_of(*base).begin +
                                               std::min(offset, base_size - 1) / listing_.chunk_size());
    if (!is_local(chunk)) return chunk;
  }
  return std::nullopt;
}

Ranges Planner::lacking_of(std::span<const Basis> bases) const {
  std::set<EntryIndex> building;
  for (const Basis& basis : bases) {
    if (files_[basis.base].phase == Phase::building) building.insert(basis.base);
  }
  Ranges lacking;
  for (const EntryIndex base : building) {
    for_each_index({listing_.chunks_of(base)}, [&](ChunkIndex chunk) {
      if (!is_local(chunk)) extend(lacking, chunk);
    });
  }
  return lacking;
}

void Planner::queue_check(ChunkIndex chunk, Track track) {
  chunks_[chunk].state = State::unchecked;
  set_rechecking(chunk, track == Track::held);
  unchecked_[slot(track)].push(chunk);
  if (track == Track::missing) unchecked_missing_bytes_ += listing_.place_of(chunk).size;
  ++queueings_;
}

void Planner::want(ChunkIndex chunk) {
  if (chunks_[chunk].hash_known && !usable_twin(chunk)) twins_.remember(chunk);
  chunks_[chunk].state = State::wanted;
  wanted_.push(chunk);
  wanted_bytes_ += listing_.place_of(chunk).size;
  ++queueings_;
}

void Planner::wake_waiters_of(ChunkIndex chunk) {
  const auto waiters = waiters_.extract(chunk);
  if (!waiters) return;
  for (const ChunkIndex waiter : waiters.mapped()) {
    if (chunks_[waiter].state == State::waiting) route(waiter);
  }
}

Planner::Effect Planner::hold(ChunkIndex chunk, State state) {
  const ChunkPlace place = listing_.place_of(chunk);
  FileState& file = files_[place.entry];
  chunks_[chunk].state = state;
  if (chunks_[chunk].hash_known) twins_.remember(chunk);
  set_bytes_left(file, file.bytes_left - place.size);
  wake_waiters_of(chunk);
  if (file.plan.gate == chunk && state == State::held) {
    const Range range = listing_.chunks_of(place.entry);
    for (ChunkIndex other = range.begin; other < range.end; ++other) {
      if (chunks_[other].state == State::idle) start(other);
    }
  }
  if (--file.chunks_left != 0) return Effect::none;
  set_phase(file, Phase::idle);
  return state == State::held ? Effect::built : Effect::matches;
}

Ranges Planner::take_hashes(Track track, std::uint64_t window) {
  if (track == Track::missing && wanted_bytes_ + unchecked_missing_bytes_ >= window) return {};
  const std::uint64_t budget = track == Track::missing ? std::min(window, kMostBytesToHash) : kMostBytesToHash;
  IndexQueue& queue = unhashed_[slot(track)];
  Ranges taken;
  std::uint64_t bytes = 0;
  for (std::size_t count = 0; !queue.empty() && bytes < budget && count < kMostChunksInBatch;) {
    const ChunkIndex chunk = queue.front();
    if (!has_room(taken, chunk, limits_.ranges)) break;
    queue.pop();
    const std::uint32_t size = listing_.place_of(chunk).size;
    if (track == Track::missing) unhashed_missing_bytes_ -= size;
    if (chunks_[chunk].state != State::unhashed) continue;
    chunks_[chunk].state = State::hashing;
    extend(taken, chunk);
    bytes += size;
    ++count;
  }
  return taken;
}

void Planner::on_hash(ChunkIndex chunk, const Hash& hash) {
  if (chunk >= chunks_.size() || chunks_[chunk].state != State::hashing) return;
  hashes_[chunk] = hash;
  chunks_[chunk].hash_known = true;
  route(chunk);
}

void Planner::return_hashes(const Ranges& chunks) {
  for_each_index(chunks, [&](ChunkIndex chunk) {
    if (chunks_[chunk].state == State::hashing) start(chunk);
  });
}

std::vector<Check> Planner::take_checks(Track track) {
  IndexQueue& queue = unchecked_[slot(track)];
  std::vector<Check> checks;
  std::uint64_t bytes = 0;
  while (!queue.empty() && bytes < kMostBytesToCheck && checks.size() < kMostChecks) {
    const ChunkIndex chunk = queue.front();
    queue.pop();
    const ChunkPlace place = listing_.place_of(chunk);
    if (track == Track::missing) unchecked_missing_bytes_ -= place.size;
    ChunkState& state = chunks_[chunk];
    if (state.state != State::unchecked) continue;
    state.state = State::checking;
    Check check{chunk, hashes_[chunk], files_[place.entry].phase == Phase::comparing};
    if (state.looked_locally) check.twin = usable_twin(chunk);
    checks.push_back(check);
    bytes += place.size;
  }
  return checks;
}

Planner::Effect Planner::on_checked(const Check& check, bool found) {
  ChunkState& state = chunks_[check.chunk];
  if (state.state != State::checking) return Effect::none;
  set_rechecking(check.chunk, false);
  const Phase phase = files_[listing_.place_of(check.chunk).entry].phase;
  if (check.compare_only && phase == Phase::comparing) {
    if (found) return hold(check.chunk, State::matched);
    state.state = State::idle;
    return Effect::differs;
  }
  if (!check.compare_only) {
    if (found) return hold(check.chunk, State::held);
    state.twin_failed = state.looked_locally;
    state.looked_locally = true;
  }
  route(check.chunk);
  return Effect::none;
}

std::uint64_t Planner::bytes_to_fetch() const {
  const std::uint64_t all = unhashed_missing_bytes_ + wanted_bytes_ + fetching_bytes_;
  if (wanted_.empty() || wanted_.front() >= hurried_end_) return all;
  return std::min(all, std::uint64_t{hurried_end_ - wanted_.front()} * listing_.chunk_size() + fetching_bytes_);
}

void Planner::move_window(ChunkIndex next) {
  const std::uint32_t window = limits_.window.value();
  const ChunkIndex end = next - next % step_of(window) + window;
  if (std::exchange(window_end_, end) != end) ++queueings_;
}

Fetch Planner::take_fetch(std::uint64_t budget) {
  if (limits_.window) budget = std::min(budget, std::uint64_t{step_of(*limits_.window)} * listing_.chunk_size());
  Fetch fetch;
  std::uint64_t bytes = 0;
  for (std::size_t count = 0; !wanted_.empty() && (count == 0 || bytes < budget) && count < kMostChunksInBatch;) {
    const ChunkIndex chunk = wanted_.front();
    if (chunk >= window_end_ || (chunk >= hurried_end_ && hurried_fetching_ != 0)) break;
    const ChunkPlace place = listing_.place_of(chunk);
    const std::optional<EntryIndex> base = files_[place.entry].plan.base;
    const bool new_basis = base && (fetch.bases.empty() || fetch.bases.back().entry != place.entry);
    if (!has_room(fetch.chunks, chunk, limits_.ranges) || (new_basis && fetch.bases.size() == limits_.bases)) break;
    wanted_.pop();
    wanted_bytes_ -= place.size;
    if (chunks_[chunk].state != State::wanted) continue;
    // A recheck may have turned up a twin since the chunk was queued.
    if (const std::optional<ChunkIndex> twin = usable_twin(chunk); twin && is_local(*twin)) {
      queue_check(chunk, Track::missing);
      continue;
    }
    chunks_[chunk].state = State::fetching;
    fetching_bytes_ += place.size;
    if (chunk < hurried_end_) ++hurried_fetching_;
    extend(fetch.chunks, chunk);
    if (new_basis) fetch.bases.push_back({place.entry, *base});
    bytes += place.size;
    ++count;
  }
  return fetch;
}

/// Returns whether the chunk was being fetched. The caller gives it its next state.
bool Planner::end_fetch(ChunkIndex chunk) {
  if (!is_fetching(chunk)) return false;
  fetching_bytes_ -= listing_.place_of(chunk).size;
  if (chunk < hurried_end_ && --hurried_fetching_ == 0) ++queueings_;
  return true;
}

Planner::Effect Planner::on_fetched(ChunkIndex chunk) {
  return end_fetch(chunk) ? hold(chunk, State::held) : Effect::none;
}

bool Planner::on_damaged(ChunkIndex chunk, bool was_difference) {
  if (!is_fetching(chunk)) return true;
  if (was_difference) {
    files_[listing_.place_of(chunk).entry].plan.base.reset();
    return true;
  }
  if (chunks_[chunk].failures == kMostFailures) return false;
  ++chunks_[chunk].failures;
  return true;
}

void Planner::return_fetch(const Ranges& chunks) {
  for_each_index(chunks, [&](ChunkIndex chunk) {
    if (end_fetch(chunk)) want(chunk);
  });
}

std::span<const Hash> Planner::hashes_of(EntryIndex entry) const {
  const Range range = listing_.chunks_of(entry);
  return std::span(hashes_).subspan(range.begin, range.size());
}

}  // namespace ptx::receiver
