#include "receiver/engine/round.hpp"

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
constexpr Duration kBetweenReports = 5s;

}  // namespace

/// One connection to the source, and what is done with its answers.
class Round::Lane final : public Answers {
 public:
  explicit Lane(Round& round)
      : round_(round),
        listing_(round.job_.listing),
        store_(round.job_, round.inventory_, round.chooser_),
        retrier_(round.job_.session, round.stop()) {}

  /// Makes one request, hands back what it left undone, and pauses if it failed.
  template <typename Request, typename HandBack>
  void attempt(const Ranges& chunks, std::span<const Basis> bases, Request request, HandBack hand_back) {
    asked_ = &chunks;
    bases_ = bases;
    useful_ = false;
    asked_at_ = round_.job_.session.clock().now();
    const bool succeeded = retrier_.attempt([&] {
      if (!channel_) channel_ = round_.job_.source.open_channel(round_.stop());
      request(*channel_);
      if (!useful_ && !any_dropped(chunks)) throw Error(ErrorKind::link, "a reply held nothing of use");
    });
    round_.bytes_arriving_ -= std::exchange(bytes_arriving_, 0);
    if (std::exchange(is_arriving_, false)) --round_.lanes_arriving_;
    store_.close_files();
    round_.shared_.with(hand_back);
    if (useful_) retrier_.progressed();
    if (!succeeded) retrier_.pause();
  }

  void hashes(ChunkIndex first, std::span<const Hash> hashes) override {
    const Duration turnaround = note_turnaround();
    round_.shared_.with([&](Planner& planner) {
      // On a far link the first fetch is better for a moment's wait: it gets these connections, and all these chunks.
      if (turnaround != Duration::zero() && round_.sizer_.is_guessing()) round_.hold_fetches_for(turnaround / 4);
      for (ChunkIndex i = 0; i < hashes.size(); ++i) planner.on_hash(first + i, hashes[i]);
    });
    if (hashes.empty() || !contains(*asked_, first)) return;
    useful_ = true;
    round_.job_.session.meter().note_progress();
  }

  void arriving(std::size_t bytes) override {
    note_turnaround();
    if (!std::exchange(is_arriving_, true)) ++round_.lanes_arriving_;
    bytes_arriving_ += bytes;
    round_.bytes_arriving_ += bytes;
  }

  void chunk(ChunkIndex chunk, ByteView bytes) override {
    round_.bytes_arriving_ -= std::exchange(bytes_arriving_, 0);
    const bool was_difference = std::exchange(based_chunk_, std::nullopt) == chunk;
    // Only the lane that asked may take a chunk, so that no two ever write the same one.
    if (!contains(*asked_, chunk)) return;
    const EntryIndex entry = listing_.place_of(chunk).entry;
    if (std::exchange(shown_entry_, entry) != entry) round_.job_.session.meter().set_file(listing_[entry].path);
    const bool good = round_.flow_.accept(chunk, bytes, was_difference, !asks_for_more_of(entry, chunk), store_);
    useful_ = useful_ || good || was_difference;
  }

  void unavailable(EntryIndex entry, const Problem& problem, bool relist) override {
    if (entry >= listing_.size() || listing_[entry].kind != EntryKind::file) return;
    round_.flow_.drop(entry, relist ? FileOutcome::changed : FileOutcome::unavailable, problem);
  }

  ByteView base_chunk(ChunkIndex chunk, ChunkIndex base, const Hash& hash) override {
    if (base >= listing_.chunk_count()) return {};
    const Basis basis{listing_.place_of(chunk).entry, listing_.place_of(base).entry};
    if (std::find(bases_.begin(), bases_.end(), basis) == bases_.end()) return {};
    based_chunk_ = chunk;
    return store_.read_chunk(base, hash);
  }

  Ranges lacking_of_bases() override {
    return round_.shared_.with([&](Planner& planner) { return planner.lacking_of(bases_); });
  }

 private:
  /// Returns it for the first answer to a request, and otherwise zero.
  Duration note_turnaround() {
    if (!asked_at_) return {};
    const Duration turnaround = round_.job_.session.clock().now() - *std::exchange(asked_at_, std::nullopt);
    round_.shared_.with([&](Planner&) { round_.sizer_.note_turnaround(turnaround); });
    return turnaround;
  }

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
  std::optional<Instant> asked_at_;  ///< Until the first answer.
  std::uint64_t bytes_arriving_ = 0;
  bool is_arriving_ = false;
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
      sizer_(job.session.patience().quickest()),
      hash_window_(kSmallestHashWindow),
      refusals_(job.session.refusals()) {}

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
  show_position(bytes_in_play, bytes_total);
  pace(job_.session.clock().now());

  for (const Track track : {Track::missing, Track::held}) {
    threads_.spawn([this, track] { hash_lane(track); });
    threads_.spawn([this, track] { check_lane(track); });
  }
  for (unsigned lane = 0; lane < pacer_.most_lanes(); ++lane) threads_.spawn([this] { fetch_lane(); });
  threads_.spawn([this] {
    while (!stop().wait_for(kBetweenReports + 3 * job_.session.patience().quickest()))
      job_.source.report_progress(stop());
  });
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
    pace(job_.session.clock().now());
    // Hashing runs ahead by a few times what has been fetched, so a slow link does not make the source read far ahead.
    hash_window_ = std::clamp(4 * (meter.carried() - carried), kSmallestHashWindow, kLargestHashWindow);
    milestones.announce_reached();
    show_position(bytes_in_play, bytes_total);
  } while (!stop().wait_for(kTick));
}

void Round::show_position(std::uint64_t bytes_in_play, std::uint64_t bytes_total) {
  Meter& meter = job_.session.meter();
  const auto [bytes_left, rechecking] =
      shared_.with([](Planner& planner) { return std::pair(planner.bytes_left(), planner.is_rechecking()); });
  meter.set_arriving(bytes_arriving_);
  if (rechecking) return meter.set_rechecked_position(bytes_in_play - bytes_left, bytes_total);
  meter.set_position(bytes_in_play - bytes_left, bytes_total);
  const bool is_idle = lanes_busy_ == 0;
  if (is_idle && job_.destination.downloads_elsewhere() && (bytes_left == 0 || publisher_.is_behind())) {
    meter.set_activity(Activity::waiting, {Reason::awaiting_mount, "for the mount to take the finished files"});
  } else {
    meter.set_activity(is_idle && bytes_left != 0 ? Activity::checking : Activity::moving);
  }
}

void Round::pace(Instant now) {
  Session& session = job_.session;
  const std::uint64_t moved = session.meter().moved();
  const std::uint64_t arrived = session.meter().carried() + bytes_arriving_;
  const unsigned refusals = session.refusals();
  const bool has_work = shared_.with([&](Planner& planner) {
    if (std::exchange(refusals_, refusals) != refusals) pacer_.ease_off(now);
    pacer_.observe(now, moved, lanes_arriving_);
    sizer_.observe(now, arrived, lanes_arriving_ != 0);
    fetches_held_ = (now < fetch_from_ && planner.is_comparing()) || publisher_.is_behind();
    return may_fetch(planner);
  });
  if (has_work) shared_.wake();
}

bool Round::may_fetch(const Planner& planner) const {
  const std::uint64_t asked = planner.bytes_being_fetched();
  const bool runs_dry = sizer_.runs_dry(asked - std::min<std::uint64_t>(asked, bytes_arriving_));
  if (fetches_held_ || job_.session.clock().now() < hashes_due_at_) return false;
  return pacer_.admits(lanes_busy_, runs_dry) && (runs_dry || !sizer_.is_guessing());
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
        [&](Planner& planner) {
          planner.return_hashes(chunks);
          hold_fetches_for({});
        });
  }
}

void Round::fetch_lane() {
  Lane lane(*this);
  for (;;) {
    Fetch fetch;
    shared_.await([&](Planner& planner) {
      if (may_fetch(planner)) fetch = planner.take_fetch(sizer_.budget(planner.bytes_to_fetch(), pacer_.lanes()));
      if (!fetch.chunks.empty()) ++lanes_busy_;
      return !fetch.chunks.empty();
    });
    chooser_.add_shards(fetch.bases, Planner::Limits().bases);
    lane.attempt(
        fetch.chunks, fetch.bases, [&](Channel& channel) { channel.request_data(fetch.chunks, fetch.bases, lane); },
        [&](Planner& planner) { planner.return_fetch(fetch.chunks); });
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
