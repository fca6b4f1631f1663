#include "sender/store/prune_choice.hpp"

#include <gtest/gtest.h>

#include <set>

#include "common/base/text.hpp"
#include "common/checkpoint/notes.hpp"

namespace ptx::sender {
namespace {

using Steps = std::set<std::uint64_t>;

class PruneChoiceTest : public testing::Test {
 protected:
  void save(int step,
            std::initializer_list<const char*> names = {"model.safetensors", "optimizer.pt", "trainer_state.json"}) {
    for (const char* name : names)
      entries.push_back({.path = cat("run/checkpoint-", step, '/', name), .mtime_ns = clock += 1'000'000'000});
  }

  Steps pruned(unsigned keep_last) {
    const std::vector<checkpoint::Save> saves = checkpoint::find_saves(entries);
    const StoredEvidence evidence{[&](const checkpoint::Save& one) { return !damaged.contains(*one.summary.step); },
                                  [&](const checkpoint::Save&) { return best; }};
    Steps steps;
    for (const checkpoint::Save* one : choose_to_prune(entries, saves, keep_last, evidence))
      steps.insert(*one->summary.step);
    return steps;
  }

  std::vector<Entry> entries;
  Steps damaged;
  std::string best;
  std::int64_t clock = 0;
};

TEST_F(PruneChoiceTest, SparesTheNewestTheBestAndWhatALinkLeadsTo) {
  for (const int step : {1, 2, 3, 4, 5, 10}) save(step);
  EXPECT_EQ(pruned(2), (Steps{1, 2, 3, 4}));
  EXPECT_EQ(pruned(6), Steps{});
  best = "checkpoint-1";
  entries.push_back(
      {.path = "run/favourite", .kind = EntryKind::link, .extras = Extras{.target = "checkpoint-3/model.safetensors"}});
  EXPECT_EQ(pruned(2), (Steps{2, 4}));
}

TEST_F(PruneChoiceTest, WhatIsUnfinishedOrDamagedNeitherCountsNorGoes) {
  for (const int step : {1, 2, 3, 4}) save(step);
  save(5, {"model.safetensors"});
  damaged = {1, 4};
  EXPECT_EQ(pruned(1), Steps{2});
}

TEST_F(PruneChoiceTest, ARunThatBeganAgainKeepsItsLiveCheckpoint) {
  for (const int step : {800, 900, 100, 200}) save(step);
  EXPECT_EQ(pruned(1), (Steps{100, 800}));
}

TEST_F(PruneChoiceTest, TheLastOneThatCanBeResumedFromStays) {
  save(1);
  save(2);
  save(3, {"model.safetensors", "trainer_state.json"});
  EXPECT_EQ(pruned(1), Steps{1});
}

TEST_F(PruneChoiceTest, OtherNamesGoOnlyIfDeclared) {
  for (const int step : {1, 2}) entries.push_back({.path = cat("run/epoch=0-step=", step, ".ckpt"), .mtime_ns = step});
  EXPECT_EQ(pruned(1), Steps{});
  checkpoint::declare_checkpoints(entries, {"*.ckpt"});
  EXPECT_EQ(pruned(1), Steps{1});
}

}  // namespace
}  // namespace ptx::sender
