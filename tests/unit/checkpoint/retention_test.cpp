#include <gtest/gtest.h>

#include "common/base/text.hpp"
#include "tests/unit/checkpoint/written.hpp"

namespace ptx::test {
namespace {

Written trainer_run(std::initializer_list<int> steps) {
  Written run;
  for (const int step : steps) run.save(trainer_save(step));
  return run;
}

Names steps(std::initializer_list<int> numbers) {
  Names names;
  for (const int step : numbers) names.insert(cat("checkpoint-", step));
  return names;
}

TEST(Retention, SparesTheNewestTheBestAndWhatALinkLeadsTo) {
  Written run = trainer_run({1, 2, 3, 4, 5, 10});
  EXPECT_EQ(run.deleted(2), steps({1, 2, 3, 4}));
  EXPECT_EQ(run.deleted(6), Names());
  run.revise = [](Save& row) { row.best = {"run/checkpoint-1"}; };
  run.files.push_back(
      {.path = "r/favourite", .kind = EntryKind::link, .extras = Extras{.target = "checkpoint-3/model.safetensors"}});
  EXPECT_EQ(run.deleted(2), steps({2, 4}));
  EXPECT_EQ(run.deleted(0), steps({2, 4, 5, 10}));
}

TEST(Retention, ABestThatCannotBeFoundStopsAllDeleting) {
  Written run = trainer_run({1, 2, 3});
  for (const char* best : {"run/checkpoint-7", ""}) {
    run.revise = [&](Save& row) { row.best = {best}; };
    EXPECT_EQ(run.deleted(1), Names()) << best;
  }
}

TEST(Retention, WhatIsUnfinishedCutOrDamagedNeitherCountsNorGoes) {
  Written run = trainer_run({1, 2, 3, 4, 5});
  run.save(trainer_save(6, {"model.safetensors"}));
  run.revise = [](Save& row) { row.fault = row.step == 5U ? Save::Fault::cut : row.fault; };
  run.damaged = steps({1, 4});
  EXPECT_EQ(run.deleted(1), steps({2}));
}

TEST(Retention, ARunThatBeganAgainLosesNothingUnlessThatWasWitnessed) {
  Written run = trainer_run({800, 900, 100, 200});
  EXPECT_EQ(run.deleted(1), Names());
  run.revise = [](Save& row) {
    row.witness[0] = 1;
    row.seen_at = *row.step < 800 ? *row.step : 0;
  };
  EXPECT_EQ(run.deleted(1), steps({100, 800}));
}

TEST(Retention, AnOldSaveThatArrivesLastDoesNotOverruleALaterBest) {
  Written run = trainer_run({1, 2, 3, 4});
  run.revise = [](Save& row) {
    row.witness[0] = 1;
    row.seen_at = row.step == 1U ? 9 : *row.step;
    row.best = {cat("run/checkpoint-", std::min<std::uint64_t>(*row.step, 3))};
  };
  EXPECT_EQ(run.deleted(0), steps({2, 4}));
}

TEST(Retention, TheLastOneThatCanBeResumedFromStays) {
  Written run = trainer_run({1, 2});
  run.save(trainer_save(3, {"model.safetensors", "trainer_state.json"}));
  EXPECT_EQ(run.deleted(1), steps({1}));
}

TEST(Retention, TheHighestAndTheLowestScoreInANameStay) {
  Written run{{"model_1_loss=0.5.pt"},
              {"model_2_loss=0.25.pt"},
              {"model_3_loss=0.75.pt"},
              {"model_4_loss=0.3.pt"},
              {"model_5_loss=0.4.pt"}};
  run.checkpoints = {"*.pt"};
  EXPECT_EQ(run.deleted(1), (Names{"model_1_loss=0.5.pt", "model_4_loss=0.3.pt"}));
}

TEST(Retention, FewerShardsWillDoButAMissingOneWillNot) {
  Written run = trainer_run({});
  run.save(trainer_save(
      1, {"model-1-of-3.safetensors", "model-2-of-3.safetensors", "model-3-of-3.safetensors", "trainer_state.json"}));
  run.save(trainer_save(2, {"model-1-of-2.safetensors", "model-2-of-2.safetensors", "trainer_state.json"}));
  run.save(trainer_save(3, {"model-1-of-2.safetensors", "trainer_state.json"}));
  EXPECT_EQ(run.deleted(1), steps({1}));
}

TEST(Retention, NamesAloneNeverJustifyDeleting) {
  Written run{{"epoch_1.pth", "best_accuracy_top1_epoch_1.pth", "checkpoint-1/model.pt"},
              {"epoch_2.pth", "checkpoint-2/model.pt"}};
  EXPECT_EQ(run.deleted(1), Names());
  run = {{"epoch_1.pth", "best_accuracy_top1_epoch_1.pth"}, {"epoch_2.pth", "latest_G.pth"}, {"latest_D.pth"}};
  run.checkpoints = {"*.pth"};
  EXPECT_EQ(run.deleted(1), Names{"epoch_1.pth"});
}

TEST(Retention, ASaveGoesWholeOrNotAtAll) {
  Written run{{"model_1.pt", "optim_1.pt"}, {"model_2.pt", "optim_2.pt"}, {"model_3.pt"}};
  run.checkpoints = {"model_*.pt"};
  EXPECT_EQ(run.deleted(1), Names());
  run.checkpoints = {"*.pt"};
  EXPECT_EQ(run.deleted(1), (Names{"model_1.pt", "optim_1.pt"}));
}

}  // namespace
}  // namespace ptx::test
