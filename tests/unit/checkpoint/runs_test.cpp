#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/checkpoint/runs.hpp"

namespace ptx::checkpoint {
namespace {

using testing::ElementsAre;
using Names = std::vector<std::string>;

/// Each is written a second after the one before.
std::vector<Entry> files_named(const Names& paths) {
  std::vector<Entry> entries;
  for (const std::string& path : paths) {
    entries.push_back({.path = path, .size = 1, .mtime_ns = std::ssize(entries) * 1'000'000'000});
  }
  return entries;
}

Names marked(const Names& paths, bool Checkpoint::* mark) {
  Names found;
  for (const Save& save : find_saves(files_named(paths))) {
    if (save.summary.*mark) found.push_back(save.summary.path);
  }
  return found;
}

TEST(Runs, TheLatestIsTheHighestFinishedStepOfEachRun) {
  const std::vector<std::pair<Names, Names>> cases{
      {{"r/epoch_10.pt", "r/epoch_9.pt"}, {"r/epoch_10.pt"}},
      {{"r/epoch=1-step=5.ckpt", "r/last.ckpt"}, {"r/last.ckpt"}},
      {{"r/last.ckpt", "r/epoch=1-step=5.ckpt"}, {"r/epoch=1-step=5.ckpt"}},
      {{"r/last.pt", "r/best.pt"}, {"r/last.pt"}},
      {{"a/epoch_1.pt", "b/epoch_1.pt"}, {"b/epoch_1.pt", "a/epoch_1.pt"}},
      {{"r/checkpoint-1/model.safetensors", "r/checkpoint-1/trainer_state.json", "r/checkpoint-2/model.safetensors"},
       {"r/checkpoint-1"}},
      {{"data/100/a.jpg", "data/200/b.jpg"}, {}},
  };
  for (const auto& [paths, latest] : cases) EXPECT_EQ(marked(paths, &Checkpoint::latest), latest) << paths[0];
}

TEST(Runs, TheBestIsKnownByItsNameWhereNothingRecordsIt) {
  EXPECT_THAT(marked({"r/best.pt", "r/last.pt"}, &Checkpoint::best), ElementsAre("r/best.pt"));
  EXPECT_THAT(marked({"r/epoch_1.pt", "r/epoch_2.pt"}, &Checkpoint::best), ElementsAre());
}

TEST(Runs, WeightsComeBeforeStateAndTheMarkerLast) {
  const std::vector<Entry> entries =
      files_named({"r/a.log", "r/checkpoint-1/model.safetensors", "r/checkpoint-1/trainer_state.json",
                   "r/checkpoint-2/trainer_state.json", "r/checkpoint-2/optimizer.pt",
                   "r/checkpoint-2/pytorch_model.bin", "r/tokenizer.json"});
  EXPECT_THAT(arrival_order(entries), ElementsAre(6, 5, 4, 3, 1, 2, 0));
}

TEST(Runs, AChoiceKeepsFilesOutsideCheckpoints) {
  const std::vector<Entry> entries = files_named({"r/a.log", "r/epoch_1.pt", "r/epoch_2.pt"});
  Options options;
  options.latest = true;
  std::vector<bool> selected(entries.size(), true);
  select_saves(entries, options, selected);
  EXPECT_THAT(selected, ElementsAre(true, false, true));

  options.latest = false;
  options.best = true;
  EXPECT_THROW(select_saves(entries, options, selected), NotFound);
}

}  // namespace
}  // namespace ptx::checkpoint
