// The decisions that need no I/O: which chunk next, how many lanes, how large a request, and whether to compress.
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "common/base/text.hpp"
#include "receiver/plan/pacer.hpp"
#include "receiver/plan/planner.hpp"
#include "tests/unit/support/dice.hpp"

namespace ptx::test {
namespace {

using receiver::Pacer;
using receiver::Planner;
using receiver::RequestSizer;
using receiver::Track;

constexpr Planner::Limits kLimits{.ranges = 3, .bases = 2};

Listing random_listing(Dice& dice) {
  std::vector<Entry> entries(1 + dice.below(6));
  for (std::size_t i = 0; i < entries.size(); ++i) {
    entries[i] = {.path = cat(i), .size = (1 + dice.below(6)) * std::uint64_t{kSmallestChunk}};
  }
  return {{.chunk_size = kSmallestChunk}, entries};
}

/// Plays a round's threads against a planner, in an order that the seed chooses. Requests always fail at random. With
/// `rough`, files are also at the destination already or given up, and local copies and differences fail.
class Simulation {
 public:
  Simulation(std::uint64_t seed, bool rough) : dice_(seed), rough_(rough), listing_(random_listing(dice_)) {
    const std::uint32_t contents = 1 + dice_.below(listing_.chunk_count());
    for (ChunkIndex chunk = 0; chunk < listing_.chunk_count(); ++chunk) {
      hashes_.push_back(hash_of(bytes_of(cat(dice_.below(contents)))));
    }
    for (EntryIndex entry = 0; entry < listing_.size(); ++entry) {
      if (rough_ && dice_.one_in(2)) {
        planner_.compare(entry, listing_.chunks_of(entry).size());
      } else {
        build(entry);
      }
    }
  }

  void run() {
    for (unsigned idle = 0; idle < 200;) {
      if (dice_.one_in(2) && !steps_.empty()) {
        std::swap(steps_[dice_.below(steps_.size())], steps_.back());
        const std::function<void()> step = std::move(steps_.back());
        steps_.pop_back();
        step();
      } else {
        take_work();
      }
      idle = steps_.empty() ? idle + 1 : 0;
    }
    EXPECT_EQ(ended_.size(), listing_.size()) << "it has stopped with files unfinished";
    EXPECT_EQ(planner_.bytes_left(), 0U);
    EXPECT_EQ(planner_.bytes_to_fetch(), 0U);
    EXPECT_FALSE(planner_.is_comparing());
    EXPECT_FALSE(planner_.is_rechecking());
    if (rough_) return;
    for (const Hash& hash : hashes_) EXPECT_EQ(fetched_[hash], 1U);
  }

 private:
  void build(EntryIndex entry) {
    const Range chunks = listing_.chunks_of(entry);
    receiver::BuildPlan plan{.has_similar = dice_.one_in(3)};
    if (dice_.one_in(3)) plan.local_bytes = dice_.below(listing_[entry].size);
    if (entry > 0 && !dice_.one_in(3)) plan.base = dice_.below(entry);
    if (dice_.one_in(5)) plan.gate = chunks.begin + dice_.below(chunks.size());
    planner_.build(entry, plan);
  }

  void apply(ChunkIndex chunk, Planner::Effect effect) {
    const EntryIndex entry = listing_.place_of(chunk).entry;
    if (effect == Planner::Effect::none) return;
    if (effect == Planner::Effect::differs) return dice_.one_in(4) ? abandon(entry) : build(entry);
    EXPECT_TRUE(ended_.insert(entry).second) << "a file ended twice";
    if (effect != Planner::Effect::built) return;
    for_each_index({listing_.chunks_of(entry)}, [&](ChunkIndex each) { EXPECT_TRUE(written_.contains(each)); });
  }

  void abandon(EntryIndex entry) {
    if (ended_.insert(entry).second) planner_.abandon(entry);
  }

  void take_work() {
    const Track track = dice_.one_in(2) ? Track::missing : Track::held;
    const std::uint64_t budget = (1 + dice_.below(8)) * std::uint64_t{kSmallestChunk};
    const std::uint32_t kind = dice_.below(3);
    if (kind == 0) take_hashes(track, budget);
    if (kind == 1) take_checks(track);
    if (kind == 2) take_fetch(budget);
  }

  void take_hashes(Track track, std::uint64_t window) {
    const Ranges chunks = planner_.take_hashes(track, window);
    if (chunks.empty()) return;
    EXPECT_LE(chunks.size(), kLimits.ranges);
    steps_.emplace_back([this, chunks] {
      for_each_index(chunks, [&](ChunkIndex chunk) {
        if (!dice_.one_in(3)) planner_.on_hash(chunk, hashes_[chunk]);
      });
      planner_.return_hashes(chunks);
    });
  }

  void take_checks(Track track) {
    for (const receiver::Check& check : planner_.take_checks(track)) {
      EXPECT_EQ(check.hash, hashes_[check.chunk]);
      EXPECT_EQ(check.hash, hashes_[check.twin.value_or(check.chunk)]);
      steps_.emplace_back([this, check] {
        const bool found = rough_ ? dice_.one_in(2) : check.twin && written_.contains(*check.twin);
        if (found && !check.compare_only) written_.insert(check.chunk);
        apply(check.chunk, planner_.on_checked(check, found));
      });
    }
  }

  void take_fetch(std::uint64_t budget) {
    const receiver::Fetch fetch = planner_.take_fetch(budget);
    if (fetch.chunks.empty()) return;
    EXPECT_LE(fetch.chunks.size(), kLimits.ranges);
    EXPECT_LE(fetch.bases.size(), kLimits.bases);
    std::uint64_t bytes = 0;
    for_each_index(fetch.chunks, [&](ChunkIndex chunk) {
      bytes += kSmallestChunk;
      EXPECT_TRUE(in_flight_.insert(chunk).second) << "two lanes have one chunk";
    });
    EXPECT_LE(bytes, budget);
    steps_.emplace_back([this, chunks = fetch.chunks] {
      for_each_index(chunks, [&](ChunkIndex chunk) { answer(chunk); });
      planner_.return_fetch(chunks);
    });
  }

  void answer(ChunkIndex chunk) {
    in_flight_.erase(chunk);
    if (dice_.one_in(3)) return;
    if (rough_ && dice_.one_in(30)) return abandon(listing_.place_of(chunk).entry);
    if (rough_ && dice_.one_in(5)) {
      if (!planner_.on_damaged(chunk, dice_.one_in(2))) abandon(listing_.place_of(chunk).entry);
      return;
    }
    written_.insert(chunk);
    ++fetched_[hashes_[chunk]];
    apply(chunk, planner_.on_fetched(chunk));
  }

  Dice dice_;
  bool rough_;
  Listing listing_;
  Planner planner_{listing_, kLimits};
  std::vector<Hash> hashes_;
  std::vector<std::function<void()>> steps_;
  std::set<EntryIndex> ended_;
  std::set<ChunkIndex> written_;
  std::set<ChunkIndex> in_flight_;
  std::map<Hash, unsigned> fetched_;
};

void simulate(std::uint64_t seeds, bool rough) {
  for (std::uint64_t seed = 0; seed < seeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Simulation(seed, rough).run();
  }
}

TEST(Planner, FetchesEachDistinctChunkOnceInAnyOrder) { simulate(2000, false); }

TEST(Planner, AlwaysEndsWhateverFails) { simulate(5000, true); }

TEST(Planner, ChunkNeverWaitsForABaseThatWaitsForIt) {
  const Listing listing(
      {.chunk_size = kSmallestChunk},
      {{.path = "base", .size = 1}, {.path = "successor", .size = 1}, {.path = "bystander", .size = 1}});
  Planner planner(listing, kLimits);
  planner.compare(0, 1);
  planner.build(1, {.base = 0});
  planner.compare(2, 1);
  for (const Track track : {Track::missing, Track::held}) {
    for_each_index(planner.take_hashes(track, kMiB), [&](ChunkIndex chunk) { planner.on_hash(chunk, Hash{1}); });
  }
  const std::vector<receiver::Check> comparisons = planner.take_checks(Track::held);
  ASSERT_EQ(planner.on_checked(comparisons.at(0), false), Planner::Effect::differs);
  planner.build(0, {});
  ASSERT_EQ(planner.on_checked(comparisons.at(1), true), Planner::Effect::matches);
  ASSERT_TRUE(planner.take_fetch(kMiB).chunks.empty());
  planner.on_checked(planner.take_checks(Track::missing).at(0), false);
  EXPECT_FALSE(planner.take_fetch(kMiB).chunks.empty());
}

TEST(Planner, HashesNoFurtherAheadThanItsWindow) {
  const Listing listing({.chunk_size = kSmallestChunk}, {{.path = "a", .size = 100 * kSmallestChunk}});
  Planner planner(listing, kLimits);
  planner.build(0, {});
  const Ranges first = planner.take_hashes(Track::missing, 10 * kSmallestChunk);
  EXPECT_EQ(first, Ranges({{0, 10}}));
  for_each_index(first, [&](ChunkIndex chunk) { planner.on_hash(chunk, hash_of(bytes_of(cat(chunk)))); });
  EXPECT_TRUE(planner.take_hashes(Track::missing, 10 * kSmallestChunk).empty());
  planner.take_fetch(1);
  EXPECT_EQ(planner.take_hashes(Track::missing, 10 * kSmallestChunk), Ranges({{10, 20}}));
}

TEST(Planner, FetchesOnlyWithinTheWindowOfAnOutputThatKeepsNothing) {
  const Listing listing({.chunk_size = kSmallestChunk}, {{.path = "a", .size = 40 * std::uint64_t{kSmallestChunk}}});
  Planner planner(listing, {.window = 16});
  planner.move_window(0);
  planner.build(0, {});
  // They are all alike, and yet none can be copied from another.
  for_each_index(planner.take_hashes(Track::missing, kGiB), [&](ChunkIndex chunk) { planner.on_hash(chunk, {}); });
  for (ChunkIndex first = 0; first < 16; first += 2)
    EXPECT_EQ(planner.take_fetch(kGiB).chunks, (Ranges{{first, first + 2}}));
  planner.move_window(1);
  EXPECT_TRUE(planner.take_fetch(kGiB).chunks.empty());
  planner.move_window(2);
  EXPECT_EQ(planner.take_fetch(kGiB).chunks, (Ranges{{16, 18}}));
}

TEST(IndexQueue, YieldsWhatAnOrderedSetWould) {
  Dice dice(1);
  IndexQueue queue;
  std::set<std::uint32_t> model;
  for (int step = 0; step < 20'000; ++step) {
    if (const std::uint32_t index = dice.below(64); model.insert(index).second) queue.push(index);
    while (!model.empty() && dice.one_in(3)) {
      ASSERT_EQ(queue.front(), model.extract(model.begin()).value());
      queue.pop();
    }
    ASSERT_EQ(queue.empty(), model.empty());
  }
}

/// The share of an hour that a pacer spends at each number of lanes, on a link with these limits and a jitter of 10%.
std::map<unsigned, double> lanes_over_an_hour(Pacer& pacer, double per_lane, double in_all, std::uint64_t seed) {
  constexpr int kTicks = 36'000;
  Dice dice(seed);
  std::map<unsigned, double> shares;
  double moved = 0;
  for (int tick = 1; tick <= kTicks; ++tick) {
    moved += std::min(per_lane * pacer.lanes(), in_all) / 10 * (0.9 + dice.below(21) / 100.0);
    shares[pacer.lanes()] += 1.0 / kTicks;
    pacer.observe(Instant(tick * 100ms), static_cast<std::uint64_t>(moved), pacer.lanes());
  }
  EXPECT_GE(shares.begin()->first, 1U);
  EXPECT_LE(shares.rbegin()->first, pacer.most_lanes());
  return shares;
}

TEST(Pacer, SettlesOnTheFewestLanesThatGiveTheRate) {
  struct Case {
    double per_lane;
    double in_all;
    unsigned lanes;
  };
  for (const auto [per_lane, in_all, lanes] : {Case{1e6, 1e9, 8}, {1e9, 25e6, 4}, {1e9, 50e3, 1}}) {
    for (std::uint64_t seed = 0; seed < 5; ++seed) {
      Pacer pacer(0, kDefaultChunk);
      EXPECT_GT(lanes_over_an_hour(pacer, per_lane, in_all, seed)[lanes], 0.85) << lanes << ", seed " << seed;
    }
  }
}

TEST(Pacer, KeepsAChosenNumberOfLanes) {
  Pacer pacer(32, kDefaultChunk);
  EXPECT_GT(lanes_over_an_hour(pacer, 1e9, 50e3, 0)[32], 0.999);
}

TEST(Pacer, HalvesItsLanesForABusyServerAndTriesMoreLater) {
  Pacer pacer(0, kDefaultChunk);
  EXPECT_TRUE(pacer.admits(Pacer::kFirstLanes, true));
  EXPECT_FALSE(pacer.admits(Pacer::kFirstLanes, false));
  pacer.ease_off({});
  EXPECT_EQ(pacer.lanes(), Pacer::kFirstLanes / 2);
  EXPECT_FALSE(pacer.admits(pacer.lanes(), true));
  EXPECT_GT(lanes_over_an_hour(pacer, 1e6, 1e9, 0)[Pacer::kMostLanes], 0.85);
}

RequestSizer sizer_that_saw(double rate, Duration turnaround) {
  RequestSizer sizer({});
  sizer.note_turnaround(turnaround);
  sizer.note_turnaround(turnaround + 5s);
  for (int tick = 0; tick <= 100; ++tick)
    sizer.observe(Instant(tick * 100ms), static_cast<std::uint64_t>(rate * tick / 10), true);
  return sizer;
}

TEST(RequestSizer, AsksForFifteenSecondsOrFourTurnarounds) {
  struct Case {
    double rate;
    Duration turnaround;
    double bytes;
  };
  for (const auto& [rate, turnaround, bytes] : {Case{1e3, 1ms, RequestSizer::kSmallest},
                                                {1e6, 1ms, 3.75e6},
                                                {1e6, 2s, 8e6},
                                                {1e9, 1ms, RequestSizer::kLargest}}) {
    EXPECT_NEAR(static_cast<double>(sizer_that_saw(rate, turnaround).budget(10 * kGiB, 4)), bytes, 100) << rate;
  }
}

TEST(RequestSizer, SharesOutTheEndUnlessThatCostsTurnarounds) {
  EXPECT_EQ(sizer_that_saw(1e6, 1ms).budget(8'000'000, 4), 1'000'000U);
  EXPECT_NEAR(static_cast<double>(sizer_that_saw(1e6, 2s).budget(8'000'000, 4)), 6e6, 100);
}

TEST(RequestSizer, WantsTheNextRequestOutWhileTheLastStillStreams) {
  const RequestSizer sizer = sizer_that_saw(1e6, 2s);
  EXPECT_FALSE(sizer.runs_dry(7'000'000));
  EXPECT_TRUE(sizer.runs_dry(5'000'000));
}

TEST(RequestSizer, LetsChunksGatherOnlyOnAFarLink) {
  EXPECT_EQ(sizer_that_saw(1e6, 2s).time_to_gather(), 1s);
  EXPECT_EQ(sizer_that_saw(1e6, 50ms).time_to_gather(), 0s);
}

TEST(RequestSizer, GuessesHighOnAFarLinkUntilItHasMeasured) {
  EXPECT_TRUE(RequestSizer(2s).is_guessing());
  EXPECT_EQ(RequestSizer(2s).budget(kGiB, 4), 64'000'000U);
  EXPECT_FALSE(RequestSizer(1ms).is_guessing());
  EXPECT_FALSE(sizer_that_saw(1e4, 2s).is_guessing());
}

}  // namespace
}  // namespace ptx::test
