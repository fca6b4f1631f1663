#include <gtest/gtest.h>

#include "common/checkpoint/find_saves.hpp"
#include "common/checkpoint/markers.hpp"
#include "common/checkpoint/name.hpp"
#include "common/model/replace_policy.hpp"

namespace ptx::checkpoint {
namespace {

using Names = std::vector<std::string_view>;

/// A name that ends in '/' is a folder.
std::vector<Entry> entries_of(const Names& paths) {
  std::vector<Entry> entries;
  for (const std::string_view path : paths) {
    const bool folder = path.ends_with('/');
    entries.push_back(
        {std::string(path.substr(0, path.size() - (folder ? 1 : 0))), folder ? EntryKind::folder : EntryKind::file});
  }
  find_saves(entries);
  return entries;
}

TEST(Layouts, AFolderIsKnownByItsNameAndItsFiles) {
  for (const auto& [paths, marker] : std::vector<std::pair<Names, std::optional<std::string>>>{
           {{"r/checkpoint-5/"}, ""},
           {{"r/checkpoint-5/adapter_model.safetensors", "r/checkpoint-4/trainer_state.json"}, "trainer_state.json"},
           {{"r/checkpoint-5/optimizer.bin", "r/checkpoint-5/training_args.bin"}, "trainer_state.json"},
           {{"r/checkpoint-5/unet/", "r/checkpoint-5/optimizer.bin"}, "random_states_0.pkl"},
           {{"r/epoch=0-step=5.ckpt/__0_0.distcp"}, ".metadata"},
           {{"r/global_step5/mp_rank_00_model_states.pt"}, ""},
           {{"r/5/_CHECKPOINT_METADATA", "r/5/default/"}, ""},
           {{"r/step-5/adapter_model.safetensors"}, "adapter_config.json"},
           {{"r/step-5/model-00001-of-00002.safetensors"}, "model.safetensors.index.json"},
           {{"r/epoch_5/model.pt"}, ""},
           {{"r/5/cat.png", "r/5/labels.csv"}, std::nullopt},
           {{"r/samples/model.pt", "r/samples/trainer_state.json"}, std::nullopt},
           {{"r/llama-2-7b/model-00001-of-00002.safetensors"}, std::nullopt},
           {{"r/bert_epoch5/model.pt", "r/bert_epoch5/train.log"}, std::nullopt},
       }) {
    const Entry first = entries_of(paths).front();
    EXPECT_EQ(first.is_in_save_folder() ? std::optional(first.save->marker) : std::nullopt, marker) << first.path;
    EXPECT_TRUE(!first.is_in_save_folder() || first.save->step == 5U) << first.path;
  }
}

TEST(Layouts, AnOptimizedModelIsWeights) {
  EXPECT_TRUE(is_weights("optimized_model.pt"));
  for (const std::string_view name : {"optimizer.pth", "optim.pt", "optim_500.pt"}) {
    EXPECT_TRUE(is_training_state(name)) << name;
  }
}

TEST(Names, TheStepIsToldFromOtherNumbers) {
  for (const std::string_view name :
       {"epoch=2-step=50.ckpt", "epoch=2-step=50-v1.ckpt", "epoch=2-step=50-loss=0.31.ckpt", "epoch_50.pt",
        "epoch50.pt", "model_step_0050.pth", "ckpt-50.index", "ckpt-50.data-00000-of-00001",
        "lora-step00000050.safetensors", "ckpt_step50_rank3.pt", "epoch50_loss0.25.pt", "checkpoint_2_50.pt",
        "ckpt_50_rank_1.pt", "ckpt_50_0.25.pt", "epoch50_acc95.pt", "step50_epoch2.pt", "ckpt_50_fp16.pt"}) {
    EXPECT_EQ(parse_name(name, false).step, 50U) << name;
  }
  for (const std::string_view name : {"last.pt", "shard_3.pt", "model-00001-of-00002.safetensors", "resnet50.pt",
                                      "epoch_99999999999999999999999.pt", "loss=0.32.ckpt", "fold_1.h5", ""}) {
    EXPECT_EQ(parse_name(name, false).step, std::nullopt) << name;
  }
}

TEST(Layouts, FilesHaveRoles) {
  for (const std::string_view name :
       {"model.safetensors", "pytorch_model.bin", "last.ckpt", "best.pt", "a.gguf", "a.keras"})
    EXPECT_TRUE(is_weights(name) && precedes_marker(name)) << name;
  for (const std::string_view name :
       {"optimizer.pt", "optimizer.bin", "scheduler.pt", "zero_pp_rank_0_optim_states.pt"})
    EXPECT_TRUE(is_training_state(name) && !is_weights(name) && precedes_marker(name)) << name;
  for (const std::string_view name : {"rng_state_1.pth", "random_states_1.pkl", "config.json"})
    EXPECT_FALSE(precedes_marker(name)) << name;
  for (const std::string_view name :
       {".tmpAb12", "tmp-checkpoint-5", "5.orbax-checkpoint-tmp-1", "ckpt-5_temp", "a.part", "a~"})
    EXPECT_TRUE(is_temporary(name)) << name;
  EXPECT_FALSE(is_temporary("room_temp"));
}

TEST(Layouts, AGuessDoesNotSwallowARun) {
  const std::vector<Entry> entries = entries_of(
      {"0/", "0/model.pt", "0/checkpoint-5/", "0/checkpoint-5/global_step5/", "0/checkpoint-5/global_step5/a.pt"});
  EXPECT_FALSE(entries[1].is_in_save_folder());
  EXPECT_EQ(entries[4].save->path(), "0/checkpoint-5");
}

TEST(Markers, EachVouchesForItsOwnFiles) {
  const std::vector<Entry> entries = entries_of({
      "run/",
      "run/adapter_config.json",
      "run/adapter_model.safetensors",
      "run/checkpoint-5/",
      "run/checkpoint-5/adapter_config.json",
      "run/checkpoint-5/adapter_model.safetensors",
      "run/checkpoint-5/optimizer.pt",
      "run/checkpoint-5/trainer_state.json",
      "run/checkpoint-5/vocab.txt",
      "run/data/",
      "run/data/latest",
      "run/data/a.png",
  });
  const std::vector<Marker> markers = find_markers(entries);
  ASSERT_EQ(markers.size(), 3U);
  EXPECT_EQ(markers[0].vouches_for, (std::vector<EntryIndex>{2}));
  EXPECT_EQ(markers[1].vouches_for, (std::vector<EntryIndex>{5}));
  EXPECT_EQ(markers[2].vouches_for, (std::vector<EntryIndex>{4, 5, 6, 8}));
  EXPECT_EQ(plan_naming(markers, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}).order,
            (std::vector<EntryIndex>{0, 2, 1, 3, 5, 4, 6, 8, 7, 9, 10, 11}));
}

/// Marker 0 vouches for all the others, and marker 1 for file 2.
const std::vector<Marker> kNested{{1, {2}}, {0, {1, 2, 3}}};
using Indices = std::vector<EntryIndex>;

TEST(Naming, AMarkerFollowsThoseOfItsFilesThatAreInTheBatch) {
  EXPECT_EQ(plan_naming(kNested, {0, 1, 2, 3, 4}).order, (Indices{2, 1, 3, 0, 4}));
  EXPECT_EQ(plan_naming(kNested, {3, 0, 1, 2}).order, (Indices{3, 2, 1, 0}));
  EXPECT_EQ(plan_naming(kNested, {0, 4, 1}).order, (Indices{4, 1, 0}));
  EXPECT_EQ(plan_naming(kNested, {3, 2}).order, (Indices{3, 2}));
}

TEST(Naming, AnOldMarkerNeverStandsOverAMixture) {
  using enum Change;
  for (const auto& [changes, withdrawn] : std::vector<std::pair<std::vector<Change>, Indices>>{
           {{added, added, replaced, replaced}, {}},
           {{none, none, none, none}, {}},
           {{none, none, added, added}, {}},
           {{replaced, none, none, none}, {}},
           {{none, none, none, replaced}, {0}},
           {{none, replaced, none, none}, {0}},
           {{replaced, none, none, added}, {0}},
           {{none, none, replaced, none}, {0, 1}},
       }) {
    const auto change_of = [&of = changes](EntryIndex entry) { return of[entry]; };
    EXPECT_EQ(plan_naming(kNested, {0, 1, 2, 3}, change_of).withdrawn, withdrawn) << testing::PrintToString(changes);
  }
}

TEST(ReplacePolicy, NeverDestroysTheOnlyCopyUnasked) {
  using enum Replacement;
  for (const auto& [clash, wanted] : std::vector<std::pair<Clash, Replacement>>{
           {{}, refuse},
           {{.is_link = true}, refuse},
           {{.completes = true}, replace},
           {{.overwrite = true, .in_checkpoint = true}, replace},
           {{.overwrite = true, .cut_over_whole = true}, refuse},
           {{.origin = Origin::this_sender, .in_checkpoint = true}, replace},
           {{.origin = Origin::this_sender, .cut_over_whole = true}, refuse},
           {{.origin = Origin::earlier_watch}, keep_both},
           {{.origin = Origin::earlier_watch, .is_link = true}, replace},
           {{.origin = Origin::earlier_watch, .in_checkpoint = true}, refuse},
           {{.origin = Origin::earlier_watch, .cut_over_whole = true}, refuse},
       }) {
    EXPECT_EQ(decide_replacement(clash), wanted) << static_cast<int>(clash.origin);
  }
  EXPECT_EQ(replaced_name("last.pt", std::chrono::system_clock::from_time_t(1'700'000'000)),
            "last.pt.replaced-20231114T221320Z");
}

}  // namespace
}  // namespace ptx::checkpoint
