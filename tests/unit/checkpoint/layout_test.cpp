#include <gtest/gtest.h>

#include "common/checkpoint/markers.hpp"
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
  return entries;
}

TEST(Layouts, AFolderIsKnownByItsNameAndItsFiles) {
  struct Case {
    std::string_view name;
    Names children;
    std::string_view framework;
  };
  for (const Case& row : std::vector<Case>{
           {"checkpoint-5", {}, "Hugging Face Trainer"},
           {"checkpoint-5", {"adapter_model.safetensors", "adapter_config.json"}, "Hugging Face Trainer"},
           {"checkpoint-5", {"optimizer.bin", "training_args.bin"}, "Hugging Face Trainer"},
           {"checkpoint-5", {"unet", "optimizer.bin"}, "Accelerate and diffusers"},
           {"checkpoint_5", {"model.safetensors", "random_states_0.pkl"}, "Accelerate and diffusers"},
           {"epoch=0-step=5.ckpt", {"__0_0.distcp"}, "Lightning, sharded"},
           {"step_5", {"__0_0.distcp"}, "torch.distributed.checkpoint"},
           {"global_step5", {"mp_rank_00_model_states.pt"}, "DeepSpeed"},
           {"5", {"_CHECKPOINT_METADATA", "default"}, "Orbax"},
           {"step-5", {"adapter_model.safetensors"}, "PEFT"},
           {"step-5", {"model-00001-of-00002.safetensors"}, "Sharded safetensors"},
           {"epoch_5", {"model.pt"}, "torch.save loop"},
           {"5", {"cat.png", "labels.csv"}, ""},
           {"samples", {"model.pt", "trainer_state.json"}, ""},
       }) {
    const Layout* layout = layout_of_folder(row.name, row.children);
    EXPECT_EQ(layout != nullptr ? layout->framework : "", row.framework) << row.name;
    EXPECT_TRUE(layout == nullptr || step_of_folder(row.name) == 5U) << row.name;
  }
}

TEST(Layouts, AnOptimizedModelIsWeights) {
  EXPECT_TRUE(is_weights("optimized_model.pt"));
  for (const std::string_view name : {"optimizer.pth", "optim.pt", "optim_500.pt"}) {
    EXPECT_TRUE(is_training_state(name)) << name;
  }
}

TEST(Layouts, AFileMayBeACheckpoint) {
  for (const std::string_view name :
       {"epoch=2-step=50.ckpt", "epoch=2-step=50-v1.ckpt", "epoch=2-step=50-loss=0.31.ckpt", "epoch_50.pt",
        "epoch50.pt", "model_step_0050.pth", "ckpt-50.index", "ckpt-50.data-00000-of-00001",
        "lora-step00000050.safetensors", "ckpt_step50_rank3.pt", "epoch50_loss0.25.pt", "checkpoint_2_50.pt",
        "ckpt_50_rank_1.pt", "ckpt_50_0.25.pt", "epoch50_acc95.pt", "step50_epoch2.pt", "ckpt_50_fp16.pt"}) {
    EXPECT_EQ(step_of_file(name), 50U) << name;
  }
  for (const std::string_view name : {"last.pt", "shard_3.pt", "model-00001-of-00002.safetensors", "rng_state_1.pth",
                                      "epoch_99999999999999999999999.pt", "step_5.png", ""}) {
    EXPECT_EQ(step_of_file(name), std::nullopt) << name;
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
  const Folders folders(entries);
  EXPECT_EQ(folders.around("0/model.pt"), "");
  EXPECT_EQ(folders.around("0/checkpoint-5/global_step5/a.pt"), "0/checkpoint-5");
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
  EXPECT_EQ(put_markers_last({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, markers),
            (std::vector<EntryIndex>{0, 2, 1, 3, 5, 4, 6, 8, 7, 9, 10, 11}));
}

TEST(ReplacePolicy, NeverDestroysTheOnlyCopyUnasked) {
  using enum Replacement;
  for (const auto& [clash, wanted] : std::vector<std::pair<Clash, Replacement>>{
           {{}, refuse},
           {{.is_link = true}, refuse},
           {{.completes = true}, replace},
           {{.overwrite = true, .in_checkpoint = true, .cut_over_whole = true}, replace},
           {{.origin = Origin::this_sender, .in_checkpoint = true}, replace},
           {{.origin = Origin::this_sender, .cut_over_whole = true}, refuse},
           {{.origin = Origin::abandoned_upload, .in_checkpoint = true}, replace},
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
