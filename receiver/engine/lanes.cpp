#include "receiver/engine/lanes.hpp"

#include <algorithm>
#include <utility>

#include "common/base/retry.hpp"

namespace ptx::receiver {
namespace {

constexpr std::uint64_t kSmallestHashWindow = 128 * kMiB;
constexpr std::uint64_t kLargestHashWindow = 512 * kMiB;
constexpr Duration kTick = 50ms;
constexpr Duration kBetweenReports = 5s;
/// A reply may pause for a round trip after its first bytes, which says nothing of the link's rate.
constexpr std::uint64_t kOpeningBytes = 32 * kKiB;

}  // namespace

/// One connection to the source, and what is done with its answers.
class Lanes::Lane final : public Answers {
 public:
  Lane(Lanes& lanes, ChunkSink& sink)
      : lanes_(lanes), listing_(lanes.listing_), sink_(sink), retrier_(lanes.session_, lanes.stop()) {}

  /// Makes one request, hands back what it left undone, and pauses if it failed.
  template <typename Request, typename HandBack>
  void attempt(const Ranges& chunks, std::span<const Basis> bases, Request request, HandBack hand_back) {
    asked_ = &chunks;
    bases_ = bases;
    useful_ = false;
    asked_at_ = lanes_.session_.clock().now();
    const bool succeeded = retrier_.attempt([&] {
      if (!channel_) channel_ = lanes_.source_.open_channel(lanes_.stop());
      request(*channel_);
      if (!useful_ && !any_dropped(chunks)) throw Error(ErrorKind::link, "a reply held nothing of use");
    });
    lanes_.bytes_arriving_ -= std::exchange(bytes_arriving_, 0);
    if (std::exchange(bytes_of_reply_, 0) > kOpeningBytes) --lanes_.arriving_;
    sink_.end_request();
    lanes_.shared_.with(hand_back);
    if (useful_) retrier_.progressed();
    if (!succeeded) retrier_.pause();
  }

  void hashes(ChunkIndex first, std::span<const Hash> hashes) override {
    const bool is_first = note_turnaround();
    lanes_.shared_.with([&](Planner& planner) {
      // On a far link the first fetch is better for a moment's wait: it gets these connections, and all these chunks.
      if (is_first && lanes_.sizer_.is_guessing()) lanes_.hold_fetches_for(lanes_.sizer_.time_to_gather());
      for (ChunkIndex i = 0; i < hashes.size(); ++i) planner.on_hash(first + i, hashes[i]);
    });
    if (hashes.empty() || !contains(*asked_, first)) return;
    useful_ = true;
    lanes_.session_.meter().note_progress();
  }

  void arriving(std::size_t bytes) override {
    note_turnaround();
    if (bytes_of_reply_ <= kOpeningBytes && bytes_of_reply_ + bytes > kOpeningBytes) ++lanes_.arriving_;
    bytes_of_reply_ += bytes;
    bytes_arriving_ += bytes;
    lanes_.bytes_arriving_ += bytes;
  }

  void chunk(ChunkIndex chunk, ByteView bytes) override {
    lanes_.bytes_arriving_ -= std::exchange(bytes_arriving_, 0);
    const bool was_difference = std::exchange(based_chunk_, std::nullopt) == chunk;
    // Only the lane that asked may take a chunk, so that no two ever write the same one.
    if (!contains(*asked_, chunk)) return;
    const EntryIndex entry = listing_.place_of(chunk).entry;
    if (std::exchange(shown_entry_, entry) != entry) lanes_.session_.meter().set_file(listing_[entry].path);
    const bool good = accept(chunk, bytes, was_difference);
    useful_ = useful_ || good || was_difference;
  }

  void unavailable(EntryIndex entry, const Problem& problem, bool relist) override {
    if (entry >= listing_.size() || listing_[entry].kind != EntryKind::file) return;
    sink_.drop(entry, relist ? FileOutcome::changed : FileOutcome::unavailable, problem);
  }

  ByteView base_chunk(ChunkIndex chunk, ChunkIndex base, const Hash& hash) override {
    if (base >= listing_.chunk_count()) return {};
    const Basis basis{listing_.place_of(chunk).entry, listing_.place_of(base).entry};
    if (std::find(bases_.begin(), bases_.end(), basis) == bases_.end()) return {};
    based_chunk_ = chunk;
    return sink_.read_base(base, hash);
  }

  Ranges lacking_of_bases() override {
    return lanes_.shared_.with([&](Planner& planner) { return planner.lacking_of(bases_); });
  }

 private:
  /// Returns whether the chunk was wanted and good.
  bool accept(ChunkIndex chunk, ByteView bytes, bool was_difference) {
    const ChunkPlace place = listing_.place_of(chunk);
    const std::optional<Hash> expected = lanes_.shared_.with([&](Planner& planner) {
      return planner.is_fetching(chunk) ? std::optional(planner.hash_of_chunk(chunk)) : std::nullopt;
    });
    if (!expected) return false;
    const bool hashed = lanes_.source_.whole_file_check(place.entry) == nullptr;
    if (bytes.size() == place.size && (!hashed || hash_of(bytes) == *expected)) {
      sink_.take(chunk, bytes, !asks_for_more_of(place.entry, chunk));
      return true;
    }
    if (!was_difference) lanes_.session_.meter().count_repaired(place.size);
    if (!lanes_.shared_.with([&](Planner& planner) { return planner.on_damaged(chunk, was_difference); }))
      sink_.drop(place.entry, FileOutcome::corrupt, kKeepsFailing);
    return false;
  }

  /// Returns whether this is the first answer to the request.
  bool note_turnaround() {
    if (!asked_at_) return false;
    const Duration turnaround = lanes_.session_.clock().now() - *std::exchange(asked_at_, std::nullopt);
    lanes_.shared_.with([&](Planner&) { lanes_.sizer_.note_turnaround(turnaround); });
    return true;
  }

  [[nodiscard]] bool asks_for_more_of(EntryIndex entry, ChunkIndex after) const {
    const ChunkIndex end = listing_.chunks_of(entry).end;
    return std::any_of(asked_->begin(), asked_->end(),
                       [&](Range range) { return std::max(range.begin, after + 1) < std::min(range.end, end); });
  }

  [[nodiscard]] bool any_dropped(const Ranges& chunks) const {
    bool dropped = false;
    for_each_index(chunks,
                   [&](ChunkIndex chunk) { dropped = dropped || sink_.has_dropped(listing_.place_of(chunk).entry); });
    return dropped;
  }

  Lanes& lanes_;
  const Listing& listing_;
  ChunkSink& sink_;
  Retrier retrier_;
  std::unique_ptr<Channel> channel_;
  const Ranges* asked_ = nullptr;
  std::span<const Basis> bases_;
  std::optional<ChunkIndex> based_chunk_;
  std::optional<EntryIndex> shown_entry_;
  std::optional<Instant> asked_at_;  ///< Until the first answer.
  std::uint64_t bytes_arriving_ = 0;
  std::uint64_t bytes_of_reply_ = 0;
  bool useful_ = false;
};

Lanes::Lanes(const Listing& listing, Source& source, Session& session, SharedPlanner& shared, ThreadGroup& threads)
    : listing_(listing),
      source_(source),
      session_(session),
      shared_(shared),
      threads_(threads),
      pacer_(session.options().streams, listing.chunk_size()),
      sizer_(session.patience().quickest()),
      refusals_(session.refusals()),
      hash_window_(kSmallestHashWindow) {}

void Lanes::run(const OpenSink& open_sink, const std::function<void()>& work, const std::function<bool()>& tick) {
  const std::uint64_t carried = session_.meter().carried();
  pace(tick());
  for (const Track track : {Track::missing, Track::held}) threads_.spawn([=, this] { hash_lane(track, *open_sink()); });
  for (unsigned lane = 0; lane < pacer_.most_lanes(); ++lane) threads_.spawn([=, this] { fetch_lane(*open_sink()); });
  threads_.spawn([this] { report_progress(); });
  threads_.spawn([=, this] {
    work();
    threads_.stop().request();
  });
  while (!stop().wait_for(kTick)) {
    pace(tick());
    // Hashing runs ahead by a few times what has been fetched, so a slow link does not make the source read far ahead.
    hash_window_ = std::clamp(4 * (session_.meter().carried() - carried), kSmallestHashWindow, kLargestHashWindow);
  }
  threads_.join();
}

void Lanes::report_progress() {
  while (!stop().wait_for(kBetweenReports + 3 * session_.patience().quickest())) {
    // A report that is still under way at the end would hold the confirmation up.
    const bool ends_soon = shared_.with([&](Planner& planner) { return sizer_.runs_dry(planner.bytes_left()); });
    if (!ends_soon) source_.report_progress(stop());
  }
}

void Lanes::pace(bool must_wait) {
  Meter& meter = session_.meter();
  meter.set_arriving(bytes_arriving_);
  const Instant now = session_.clock().now();
  const std::uint64_t moved = meter.moved();
  const std::uint64_t arrived = meter.carried() + bytes_arriving_;
  const unsigned refusals = session_.refusals();
  const bool has_work = shared_.with([&](Planner& planner) {
    if (std::exchange(refusals_, refusals) != refusals) pacer_.ease_off(now);
    pacer_.observe(now, moved, arriving_);
    sizer_.observe(now, arrived, arriving_ != 0);
    must_wait_ = must_wait;
    return may_fetch(planner);
  });
  if (has_work) shared_.wake();
}

bool Lanes::may_fetch(const Planner& planner) const {
  const std::uint64_t asked = planner.bytes_being_fetched();
  const bool runs_dry = sizer_.runs_dry(asked - std::min<std::uint64_t>(asked, bytes_arriving_));
  if (must_wait_ || session_.clock().now() < hashes_due_at_) return false;
  return pacer_.admits(busy_, runs_dry) && (runs_dry || !sizer_.is_guessing());
}

void Lanes::hash_lane(Track track, ChunkSink& sink) {
  Lane lane(*this, sink);
  for (;;) {
    Ranges chunks;
    shared_.await([&](Planner& planner) {
      chunks = planner.take_hashes(track, hash_window_);
      return !chunks.empty();
    });
    lane.attempt(
        chunks, {}, [&](Channel& channel) { channel.request_hashes(chunks, lane); },
        [&](Planner& planner) {
          planner.return_hashes(chunks);
          hold_fetches_for({});
        });
  }
}

void Lanes::fetch_lane(ChunkSink& sink) {
  Lane lane(*this, sink);
  for (;;) {
    Fetch fetch;
    shared_.await([&](Planner& planner) {
      if (!may_fetch(planner)) return false;
      fetch = planner.take_fetch(sizer_.budget(planner.bytes_to_fetch(), pacer_.lanes()));
      if (fetch.chunks.empty()) return false;
      // Chunks that become wanted one by one would otherwise each take a lane, and a turn at a door.
      if (!planner.wants_more()) hold_fetches_for(sizer_.time_to_gather());
      ++busy_;
      return true;
    });
    sink.add_bases(fetch.bases);
    lane.attempt(
        fetch.chunks, fetch.bases, [&](Channel& channel) { channel.request_data(fetch.chunks, fetch.bases, lane); },
        [&](Planner& planner) { planner.return_fetch(fetch.chunks); });
    --busy_;
  }
}

}  // namespace ptx::receiver
