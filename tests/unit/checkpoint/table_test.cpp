#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/checkpoint/arrival_order.hpp"
#include "tests/unit/checkpoint/written.hpp"

namespace ptx::test {
namespace {

using testing::ElementsAre;

struct Row {
  Written run;
  std::string resumed;  ///< Empty if ptx must say that it cannot tell.
  Names left_out;       ///< By --latest.
};

void expect_rows(const std::vector<Row>& rows) {
  for (const Row& row : rows) {
    SCOPED_TRACE(row.run.files.back().path);
    EXPECT_EQ(row.run.resumed(), row.resumed);
    EXPECT_EQ(row.run.left_out(&Options::latest), row.left_out);
  }
}

TEST(Table, ALabelledCounterLeavesOlderSavesOut) {
  expect_rows({
      {{{"epoch_9.pt"}, {"epoch_10.pt"}}, "epoch_10.pt", {"epoch_9.pt"}},
      {{{"epoch_10.pt", "epoch_9.pt"}}, "epoch_10.pt", {"epoch_9.pt"}},
      {{{"epoch_1_step_900.pt"}, {"epoch_2_step_100.pt"}}, "epoch_2_step_100.pt", {"epoch_1_step_900.pt"}},
      {{{"iter-8-ckpt.pth"}, {"iter-960000-ckpt.pth"}}, "iter-960000-ckpt.pth", {"iter-8-ckpt.pth"}},
      {{{"epoch=3-val/loss=0.41.ckpt"}, {"epoch=4-val/loss=0.32.ckpt"}},
       "epoch=4-val/loss=0.32.ckpt",
       {"epoch=3-val/loss=0.41.ckpt"}},
      {{{"ckpt-1.data-00000-of-00001", "ckpt-1.index"}, {"ckpt-2.data-00000-of-00001", "ckpt-2.index"}},
       "ckpt-2",
       {"ckpt-1.data-00000-of-00001", "ckpt-1.index"}},
      {{{"cat-step00000500.safetensors", "cat-step00000500-state/random_states_0.pkl"},
        {"cat-step00001000.safetensors", "cat-step00001000-state/random_states_0.pkl"}},
       "cat-step00001000-state",
       {"cat-step00000500.safetensors", "cat-step00000500-state/random_states_0.pkl"}},
      {{{"step_1_rank0.pt", "step_1_rank1.pt"}, {"step_2_rank0.pt", "step_2_rank1.pt"}},
       "step_2_rank0.pt",
       {"step_1_rank0.pt", "step_1_rank1.pt"}},
  });
}

TEST(Table, AnyOtherNameArrivesAndStillOrders) {
  expect_rows({
      {{{"01-0.90.keras"}, {"02-0.35.keras"}}, "02-0.35.keras"},
      {{{"weights.9-0.30.hdf5"}, {"weights.11-0.21.hdf5"}}, "weights.11-0.21.hdf5"},
      {{{"cat_000000500.safetensors"}, {"cat_000001000.safetensors"}}, "cat_000001000.safetensors"},
      {{{"rl_model_500_steps.zip"}, {"rl_model_1000_steps.zip"}}, "rl_model_1000_steps.zip"},
      {{{"model_000500.pt", "optim_000500.pt"}, {"model_001000.pt", "optim_001000.pt"}}, "model_001000.pt"},
      {{{"layer_01.pt", "layer_02.pt"}}, "layer_02.pt"},
      {{{"ckpt_0_500.pt", "ckpt_1_500.pt"}}, "ckpt_1_500.pt"},
      {{{"model_latest.pt", "optimizer_latest.pt"}}, "model_latest.pt"},
      {{{"latest_net_D.pth", "latest_net_G.pth"}}, "latest_net_D.pth"},
      {{{"last.pt"}, {"best.pt"}}, "last.pt"},
      {{{"last.pt"}, {"._last.pt"}}, "last.pt"},
      {{{"snapshot.pt"}}, "snapshot.pt"},
      {{{"latest/model.safetensors"}}, "latest"},
      {{{"state/__0_0.distcp", "state/__1_0.distcp", "state/.metadata", "state/train.log"}}, "state"},
  });
}

TEST(Table, SeriesAreComparedByTimeAndLeaveEachOtherAlone) {
  expect_rows({
      {{{"checkpoint-4.pth.tar"}, {"last.pth.tar"}}, "last.pth.tar"},
      {{{"last.ckpt"}, {"epoch=1-step=5.ckpt"}}, "epoch=1-step=5.ckpt"},
      {{{"epoch=1-step=5.ckpt", "last.ckpt"}}, "last.ckpt"},
      {{{"checkpoint-step-5000.pth"}, {"checkpoint-epoch-1.pth"}}, "checkpoint-epoch-1.pth"},
      {{{"fold0_epoch_9.pt"}, {"fold1_epoch_3.pt"}}, "fold1_epoch_3.pt"},
      {{{"resnet_epoch_1.pt"}, {"vit_epoch_2.pt"}}, "vit_epoch_2.pt"},
      {{{"a/epoch_9.pt"}, {"b/epoch_1.pt"}}, "b/epoch_1.pt"},
      {{{"0/last.pt"}, {"1/last.pt"}}, "1/last.pt"},
      {{{"bert_epoch9/epoch_1.pt"}, {"bert_epoch10/epoch_2.pt"}}, "bert_epoch10/epoch_2.pt"},
      {{trainer_save(5), {"config.json", "model.safetensors"}, {"samples/pred_7.pt"}}, "checkpoint-5"},
  });
}

TEST(Table, WhereItCannotTellAllArrivesAndAnArgumentSettlesIt) {
  for (Written run : std::vector<Written>{{{"epoch_9.pt"}, {"epoch_2.pt"}},
                                          {{"checkpoint-step-5000.pth", "epoch_2.pt"}},
                                          {{"epoch_2.pt"}, {"current.pt"}},
                                          {{"epoch_2.pt"}, {"pred_7.pt"}},
                                          {{"a/epoch_1.pt", "b/epoch_2.pt"}}}) {
    SCOPED_TRACE(run.files.back().path);
    EXPECT_EQ(run.resumed(), "");
    EXPECT_EQ(run.left_out(&Options::latest), Names());
    run.checkpoints = {"epoch_2.pt"};
    EXPECT_TRUE(run.resumed().ends_with("epoch_2.pt"));
  }
}

TEST(Table, AWitnessOutranksTimesAndNames) {
  Written run{{"epoch_1.pt"}, {"epoch_2.pt"}, {"epoch_9.pt"}};
  run.revise = [](Save& row) {
    row.witness[0] = 1;
    row.seen_at = *row.step == 9 ? 0 : *row.step;
  };
  EXPECT_EQ(run.resumed(), "epoch_2.pt");
  EXPECT_EQ(run.left_out(&Options::latest), Names{"epoch_1.pt"});
}

TEST(Table, ASaveThatIsNotWholeIsNotTheLatest) {
  expect_rows({
      {{trainer_save(1), trainer_save(2, {"model.safetensors"})}, "checkpoint-1", {"checkpoint-2/model.safetensors"}},
      {{{"model_step_1.pt", "optim_step_1.pt"}, {"model_step_2.pt"}}, "model_step_1.pt"},
      {{{"model_step_1.pt", "optim_step_1.pt"}, {"optim_step_2.pt"}}, "model_step_1.pt"},
      {{{"step_1/model.pt", "step_1/optimizer.pt"}, {"step_2/model.pt"}}, "step_1"},
  });
  Written run{{"model_step_1.pt", "optim_step_1.pt"}};
  std::vector<Entry> entries = run.entries();
  entries.pop_back();
  EXPECT_TRUE(checkpoint::read_table(entries).runs.at(0).saves.at(0).summary.unfinished);
}

TEST(Table, APointerSaysWhichFolderIsFinished) {
  Written run{{"global_step_1000/actor/model_world_size_1_rank_0.pt"}};
  run.add("latest_checkpointed_iteration.txt").extras.set(&Extras::target, "1000");
  run.save({"global_step_1500/actor/model_world_size_1_rank_0.pt"});
  EXPECT_EQ(run.resumed(), "global_step_1000");
  EXPECT_EQ(run.left_out(&Options::latest), Names{"global_step_1500/actor/model_world_size_1_rank_0.pt"});
}

TEST(Table, ASmallFileBesideAFolderIsNoSaveToResumeFrom) {
  Written run{{"iter_0001000/mp_rank_00/model_optim_rng.pt"}};
  run.save({"latest_train_state.pt"}, 100);
  EXPECT_EQ(run.resumed(), "iter_0001000");
  EXPECT_EQ(run.left_out(&Options::latest), Names());
}

TEST(Selection, ItSaysThatThereIsNothingOnlyIfNothingCouldBeAModel) {
  const auto code_for = [](const Written& run) {
    try {
      std::ignore = run.left_out(&Options::latest);
    } catch (const NotFound& error) {
      return error.code();
    }
    return ErrorCode::none;
  };
  EXPECT_EQ(code_for({{"train.log", "config.json", "data/100/a.jpg", "._last.pt", "model.py"}}), ErrorCode::not_found);
  for (const char* name :
       {"model.pt", "features.pt", "ppo_1000.zip", "checkpoint_100", "checkpoint-5/training_args.bin"})
    EXPECT_EQ(code_for({{name}}), ErrorCode::no_finished_checkpoint) << name;
}

TEST(Selection, OfSeveralBestThatHaveScoresAnyMayBeIt) {
  const Written scored{{"best_model_1_neg_loss=-1.2238.pt"}, {"best_model_2_neg_loss=-1.7856.pt"}};
  EXPECT_EQ(scored.left_out(&Options::best), Names());
  const Written bare{{"best_epoch_1.pt"}, {"best_epoch_2.pt"}};
  EXPECT_EQ(bare.left_out(&Options::best), Names{"best_epoch_1.pt"});
}

TEST(Selection, TheBestIsKnownByItsNameWhereNothingRecordsIt) {
  const Written run{{"epoch_1.pth", "best_accuracy_top1_epoch_1.pth"}, {"epoch_2.pth", "last.pth"}};
  EXPECT_EQ(run.left_out(&Options::best), (Names{"epoch_1.pth", "epoch_2.pth", "last.pth"}));
  EXPECT_THROW(std::ignore = Written({{"epoch_1.pt"}}).left_out(&Options::best), NotFound);
}

TEST(Selection, WeightsOnlyNeverLeavesOutTheOnlyWeights) {
  const std::string zero3 = "global_step5/zero_pp_rank_0_mp_rank_00_model_states.pt";
  const std::string states = "global_step5/bf16_zero_pp_rank_0_mp_rank_00_optim_states.pt";
  for (const auto& [run, left_out] : std::vector<std::pair<Written, Names>>{
           {{{zero3, states}}, {}},
           {{trainer_save(5, {zero3, states, "scheduler.pt"})}, {"checkpoint-5/scheduler.pt"}},
           {{trainer_save(5, {zero3, states, "pytorch_model.bin"})}, {"checkpoint-5/" + states}},
           {{{"global_step5/mp_rank_00_model_states.pt", states}}, {states}},
           {{trainer_save(5, {"pytorch_model_fsdp_0/__0_0.distcp", "optimizer_0/__0_0.distcp"})},
            {"checkpoint-5/optimizer_0/__0_0.distcp"}},
           {{{"5/_CHECKPOINT_METADATA", "5/params/d/0", "5/opt_state/d/0"}}, {"5/opt_state/d/0"}},
           {{{"epoch_0/model.safetensors", "epoch_0/recipe_state.pt"}}, {"epoch_0/recipe_state.pt"}},
           {{{"epoch_0/model.safetensors", "recipe_state/recipe_state.pt"}}, {"recipe_state/recipe_state.pt"}},
           {{{"step_5/optimizer.pt"}}, {}},
           {{{"optimizer_and_model.pt", "scheduler/scheduler_config.json"}}, {}},
       }) {
    EXPECT_EQ(run.left_out(&Options::weights_only), left_out) << run.files.back().path;
  }
}

TEST(ArrivalOrder, WeightsComeBeforeStateAndTheMarkerLast) {
  const Written run{{"a.log", "checkpoint-1/model.safetensors", "checkpoint-1/trainer_state.json"},
                    {"checkpoint-2/trainer_state.json", "checkpoint-2/optimizer.pt", "checkpoint-2/pytorch_model.bin",
                     "tokenizer.json"}};
  EXPECT_THAT(checkpoint::arrival_order(run.entries()), ElementsAre(6, 5, 4, 3, 1, 2, 0));
}

TEST(Rows, CrossTheWire) {
  Written run{trainer_save(1), {"model_2.pt", "optim_2.pt", "a.log"}};
  run.revise = [](Save& row) { row.best = {"r/checkpoint-1"}; };
  const std::vector<Entry> entries = run.entries();
  const Listing listing = Listing::decode(Listing({}, entries).encode());
  EXPECT_TRUE(std::equal(entries.begin(), entries.end(), listing.entries().begin(), listing.entries().end()));

  run.revise = [](Save& row) { row.name = "../../elsewhere"; };
  EXPECT_THROW(Listing::decode(Listing({}, run.entries()).encode()), Malformed);
}

}  // namespace
}  // namespace ptx::test
