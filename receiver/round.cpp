#include "receiver/round.hpp"

#include <algorithm>
#include <utility>

#include "common/base/retry.hpp"
#include "common/base/text.hpp"

namespace ptx::receiver {
namespace {

constexpr std::uint64_t kSmallestHashWindow = 128 * kMiB;
constexpr std::uint64_t kLargestHashWindow = 512 * kMiB;
constexpr Duration kTick = 50ms;
/// Rechecks get this start on fetches, so that what they find at once is not fetched as well.
constexpr Duration kHeadStart = 400ms;

}  // namespace

/// One connection to the source, and what is done with its answers.
class Round::Lane final : public Answers {
 public:
  explicit Lane(Round& round)
      : round_(round),
        listing_(round.job_.listing),
        store_(round.job_, round.inventory_, round.chooser_),
        retrier_(round.job_.session, round.stop()) {}

  /// Makes one request, hands back what it left undone, and pauses if it failed. Returns the bytes that it brought.
  template <typename Request, typename HandBack>
  std::uint64_t attempt(const Ranges& chunks, std::span<const Basis> bases, Request request, HandBack hand_back) {
    asked_ = &chunks;
    bases_ = bases;
    bytes_ = 0;
    useful_ = false;
    const bool succeeded = retrier_.attempt([&] {
      if (!channel_) channel_ = round_.job_.source.open_channel(round_.stop());
      request(*channel_);
      if (!useful_ && !any_dropped(chunks)) throw Error(ErrorKind::link, "a reply held nothing of use");
    });
    store_.close_files();
    round_.shared_.with(hand_back);
    if (useful_) retrier_.progressed();
    if (!succeeded) retrier_.pause();
    return bytes_;
  }

  void hashes(ChunkIndex first, std::span<const Hash> hashes) override {
    round_.shared_.with([&](Planner& planner) {
      for (ChunkIndex i = 0; i < hashes.size(); ++i) planner.on_hash(first + i, hashes[i]);
    });
    if (hashes.empty() || !contains(*asked_, first)) return;
    useful_ = true;
    round_.job_.session.meter().note_progress();
  }

  void chunk(ChunkIndex chunk, ByteView bytes) override {
    const bool was_difference = std::exchange(based_chunk_, std::nullopt) == chunk;
    // Only the lane that asked may take a chunk, so that no two ever write the same one.
    if (!contains(*asked_, chunk)) return;
    const EntryIndex entry = listing_.place_of(chunk).entry;
    if (std::exchange(shown_entry_, entry) != entry) round_.job_.session.meter().set_file(listing_[entry].path);
    const bool good = round_.flow_.accept(chunk, bytes, was_difference, !asks_for_more_of(entry, chunk), store_);
    useful_ = useful_ || good || was_difference;
    if (good) bytes_ += bytes.size();
  }

  void unavailable(EntryIndex entry, std::string_view reason, bool relist) override {
    if (entry >= listing_.size() || listing_[entry].kind != EntryKind::file) return;
    round_.flow_.drop(entry, relist ? FileOutcome::changed : FileOutcome::unavailable, printable(reason));
  }

  ByteView base_of(ChunkIndex chunk) override {
    const ChunkPlace place = listing_.place_of(chunk);
    const auto basis = std::find_if(bases_.begin(), bases_.end(), [&](Basis b) { return b.entry == place.entry; });
    if (basis == bases_.end()) return {};
    based_chunk_ = chunk;
    return store_.read_base(place, basis->base);
  }

 private:
  [[nodiscard]] bool asks_for_more_of(EntryIndex entry, ChunkIndex after) const {
    const ChunkIndex end = listing_.chunks_of(entry).end;
    return std::any_of(asked_->begin(), asked_->end(),
                       [&](Range range) { return std::max(range.begin, after + 1) < std::min(range.end, end); });
  }

  [[nodiscard]] bool any_dropped(const Ranges& chunks) const {
    bool dropped = false;
    for_each_index(chunks, [&](ChunkIndex chunk) {
      dropped = dropped || !round_.outcomes_.is_pending(listing_.place_of(chunk).entry);
    });
    return dropped;
  }

  Round& round_;
  const Listing& listing_;
  ChunkStore store_;
  Retrier retrier_;
  std::unique_ptr<Channel> channel_;
  const Ranges* asked_ = nullptr;
  std::span<const Basis> bases_;
  std::optional<ChunkIndex> based_chunk_;
  std::optional<EntryIndex> shown_entry_;
  std::uint64_t bytes_ = 0;
  bool useful_ = false;
};

Round::Round(const Job& job, Outcomes& outcomes, Inventory& inventory, PreflightCheck& preflight, Ledger* ledger)
    : job_(job),
      outcomes_(outcomes),
      inventory_(inventory),
      chooser_(job, outcomes, inventory),
      threads_(job.session.stop()),
      shared_(job.listing, {}, stop()),
      publisher_(job, outcomes, inventory, ledger),
      flow_(job, outcomes, inventory, preflight, chooser_, ledger, shared_, publisher_),
      pacer_(job.session.options().streams, job.listing.chunk_size()),
      hash_window_(kSmallestHashWindow) {}

Round::~Round() { threads_.stop_and_wait(); }

void Round::run(std::uint64_t bytes_in_play, std::uint64_t bytes_total, Milestones& milestones) {
  shared_.with([&](Planner& planner) { planner.hurry(milestones.end_of_first_model()); });
  bool rechecks = false;
  for (EntryIndex entry = 0; entry < job_.listing.size(); ++entry) {
    stop().check();
    if (!outcomes_.is_pending(entry)) continue;
    rechecks = rechecks || inventory_[entry].has_file();
    flow_.begin(entry);
  }
  fetch_from_ = job_.session.clock().now() + (rechecks ? kHeadStart : Duration::zero());
  if (!rechecks) lanes_allowed_ = pacer_.lanes();

  for (const Track track : {Track::missing, Track::held}) {
    threads_.spawn([this, track] { hash_lane(track); });
    threads_.spawn([this, track] { check_lane(track); });
  }
  for (unsigned lane = 0; lane < pacer_.most_lanes(); ++lane) threads_.spawn([this, lane] { fetch_lane(lane); });
  threads_.spawn([this] { flow_.check_whole_files(stop()); });
  threads_.spawn([this] {
    publisher_.run(stop());
    threads_.stop().request();
  });
  supervise(bytes_in_play, bytes_total, milestones);
  threads_.join();
  milestones.announce_reached();
  job_.session.stop().check();
}

void Round::supervise(std::uint64_t bytes_in_play, std::uint64_t bytes_total, Milestones& milestones) {
  Meter& meter = job_.session.meter();
  const std::uint64_t carried = meter.carried();
  do {
    const Instant now = job_.session.clock().now();
    pacer_.observe(now, meter.moved(), lanes_busy_);
    const auto [bytes_left, rechecking] =
        shared_.with([](Planner& planner) { return std::pair(planner.bytes_left(), planner.is_comparing()); });
    if (now >= fetch_from_ || !rechecking) {
      if (lanes_allowed_.exchange(pacer_.lanes()) != pacer_.lanes()) shared_.wake();
    }
    // Hashing runs ahead by a few times what has been fetched, so a slow link does not make the source read far ahead.
    hash_window_ = std::clamp(4 * (meter.carried() - carried), kSmallestHashWindow, kLargestHashWindow);
    milestones.announce_reached();
    meter.set_position(bytes_in_play - bytes_left, bytes_total);
    meter.set_activity(lanes_busy_ != 0 || bytes_left == 0 ? Activity::moving : Activity::checking);
  } while (!stop().wait_for(kTick));
}

void Round::hash_lane(Track track) {
  Lane lane(*this);
  for (;;) {
    Ranges chunks;
    shared_.await([&](Planner& planner) {
      chunks = planner.take_hashes(track, hash_window_);
      return !chunks.empty();
    });
    lane.attempt(
        chunks, {}, [&](Channel& channel) { channel.request_hashes(chunks, lane); },
        [&](Planner& planner) { planner.return_hashes(chunks); });
  }
}

void Round::fetch_lane(unsigned number) {
  Lane lane(*this);
  RequestSizer sizer;
  const Clock& clock = job_.session.clock();
  for (;;) {
    Fetch fetch;
    shared_.await([&](Planner& planner) {
      if (number < lanes_allowed_)
        fetch = planner.take_fetch(sizer.budget(planner.bytes_to_fetch(), pacer_.most_lanes()));
      return !fetch.chunks.empty();
    });
    ++lanes_busy_;
    const Instant began = clock.now();
    const std::uint64_t bytes = lane.attempt(
        fetch.chunks, fetch.bases, [&](Channel& channel) { channel.request_data(fetch.chunks, fetch.bases, lane); },
        [&](Planner& planner) { planner.return_fetch(fetch.chunks); });
    sizer.record(bytes, clock.now() - began);
    --lanes_busy_;
  }
}

void Round::check_lane(Track track) {
  ChunkStore store(job_, inventory_, chooser_);
  const auto entry_of = [&](const Check& check) { return job_.listing.place_of(check.chunk).entry; };
  for (;;) {
    std::vector<Check> checks;
    shared_.await([&](Planner& planner) {
      checks = planner.take_checks(track);
      return !checks.empty();
    });
    if (lanes_busy_ == 0) job_.session.meter().set_file(job_.listing[entry_of(checks[0])].path);
    for (std::size_t i = 0; i < checks.size(); ++i) {
      const bool leaves_file = i + 1 == checks.size() || entry_of(checks[i + 1]) != entry_of(checks[i]);
      flow_.check(checks[i], leaves_file, store);
    }
    store.close_files();
  }
}

}  // namespace ptx::receiver
