#include <gtest/gtest.h>

#include <cmath>

#include "tests/unit/checkpoint/samples.hpp"

namespace ptx::test {
namespace {

using checkpoint::Wholeness;
using Paths = std::vector<std::string>;

Wholeness check(std::string_view name, const std::string& bytes) { return wholeness_of(name, contents_of(bytes)); }

std::string hdf5(bool is_open = false, std::uint64_t end = 64) {
  return "\x89HDF\r\n\x1a\n" + little(0, 5) + little(8, 7) + little(is_open ? 1 : 0, 20) + little(end, 24);
}

TEST(Wholeness, AnHdf5FileThatWasNeverClosedIsCut) { EXPECT_EQ(check("a.h5", hdf5(true, 48)), Wholeness::cut); }

TEST(Wholeness, AFileIsWholeOnlyAtItsFullLength) {
  const std::vector<std::pair<std::string, std::string>> files{
      {"model.safetensors", safetensors()},
      {"last.pt", zip()},
      {"epoch=1-step=2.ckpt", zip("w", true)},
      {"model.keras", zip("w", false, "a comment")},
      {"arrays.npz", zip("an array")},
      {"model.weights.h5", hdf5()},
      {"model.gguf", gguf()},
      {"quantised.gguf", gguf(8, 68)},
  };
  for (const auto& [name, bytes] : files) {
    EXPECT_EQ(check(name, bytes), Wholeness::whole) << name;
    EXPECT_EQ(check(name, ""), Wholeness::cut) << name;
    // The first bytes do not yet show the format.
    for (std::size_t size = 9; size < bytes.size(); ++size) {
      ASSERT_EQ(check(name, bytes.substr(0, size)), Wholeness::cut) << name << " at " << size;
    }
  }
}

TEST(Wholeness, WhatIsNotKnownIsNeverBroken) {
  const std::vector<std::pair<std::string, std::string>> files{
      {"model.pt", "\x80\x02 a pickle, as torch.save wrote before zips"},
      {"model.safetensors", "version https://git-lfs"},
      {"model.safetensors", little(checkpoint::kMostHeaderBytes + 1, 8) + "{}"},
      {"model.safetensors", little(4, 8) + "{no}"},
      {"model.safetensors", safetensors() + "more"},
      {"model.pt", zip() + "padding"},
      {"arrays.npz", zip(zip()).substr(0, 30 + zip().size())},
      {"__0_0.distcp", zip(std::string(70'000, 'w')) + zip()},
      {"model.gguf", "GGUF" + little(4, 4)},
      {"model.gguf", "GGUF" + little(3, 4) + little(UINT64_MAX, 8)},
      {"new-type.gguf", gguf(99, 1)},
      {"notes.txt", zip().substr(0, 20)},
      {"empty.bin", ""},
  };
  for (const auto& [name, bytes] : files) EXPECT_EQ(check(name, bytes), Wholeness::unknown) << printable(bytes);
}

TEST(Wholeness, OnlyAHeadOrATailIsRead) {
  for (const auto& [name, bytes] : std::vector<std::pair<std::string, std::string>>{
           {"a.safetensors", safetensors(kMiB)}, {"a.pt", zip(std::string(kMiB, 'w'))}, {"a.gguf", gguf(0, kMiB)}}) {
    std::size_t read = 0;
    checkpoint::ByteSource counted = contents_of(bytes);
    counted.read = [&read, inner = counted.read](std::uint64_t offset, MutableByteView into) {
      read += into.size();
      inner(offset, into);
    };
    EXPECT_EQ(wholeness_of(name, counted), Wholeness::whole);
    EXPECT_LT(read, 70'000U) << name;
  }
}

TEST(Wholeness, AMarkerMayHoldWhatPythonWrites) {
  const std::string state =
      R"({"log": [{"loss": NaN, "norm": -Infinity}], "best_model_checkpoint": "/a/checkpoint-5/"})";
  const std::string half = state.substr(0, state.size() / 2);
  EXPECT_EQ(wholeness_of_json(contents_of(state)), Wholeness::whole);
  EXPECT_EQ(wholeness_of_json(contents_of(half)), Wholeness::cut);
  EXPECT_EQ(recorded_in("trainer_state.json", contents_of(state)).best, Paths{"a/checkpoint-5"});
  EXPECT_EQ(recorded_in("trainer_state.json", contents_of(half)).best, Paths{""});
}

TEST(Wholeness, ATrainersMetricsAreTheLastThatItLoggedUpToTheSave) {
  const std::string state = R"({"best_metric": 0.75, "best_model_checkpoint": "NaN\"/checkpoint-1", "global_step": 3,
    "log_history": [{"loss": 9, "step": 1}, {"eval_accuracy": 0.75, "eval_loss": 2, "eval_runtime": 5, "step": 1},
                    {"eval_accuracy": 0.5, "eval_loss": NaN, "eval_text": "a", "step": 2}, 7, [{"loss": 0}],
                    {"grad_norm": -Infinity, "loss": 1.5, "step": 3}, {"loss": 1, "step": 4}],
    "stateful_callbacks": {"a": {"loss": 0}}})";
  const checkpoint::Recorded recorded = recorded_in("trainer_state.json", contents_of(state));
  const std::vector<Metric> expected{
      {"eval_accuracy", 0.5}, {"eval_loss", std::nan("")}, {"grad_norm", std::nan("")}, {"loss", 1.5}};
  EXPECT_EQ(recorded.metrics, expected);
  EXPECT_EQ(recorded.main_metric, "eval_accuracy");
  EXPECT_EQ(recorded.best, Paths{"NaN\"/checkpoint-1"});
  for (const std::string other : {"[1]", "5", "{}"})
    EXPECT_EQ(wholeness_of_json(contents_of(other)), Wholeness::whole) << other;
}

TEST(Wholeness, TheBestMayHaveBeenRecordedOnWindows) {
  const std::string state = R"({"best_model_checkpoint": "./run\\checkpoint-100"})";
  EXPECT_EQ(recorded_in("trainer_state.json", contents_of(state)).best, Paths{"run/checkpoint-100"});
}

TEST(Wholeness, JsonThatIsNestedTooDeeplyIsOfUnknownFormat) {
  const std::string brackets(100'000, '[');
  EXPECT_EQ(wholeness_of_json(contents_of(brackets)), Wholeness::unknown);
}

TEST(Wholeness, APointerNamesASave) {
  for (const std::string text :
       {"ckpt-5", "ckpt-5 \r\n", "/runs/ckpt-5", "model_checkpoint_path: \"C:\\\\ckpt-5\"\nall"})
    EXPECT_EQ(name_in_pointer(contents_of(text)), "ckpt-5") << text;
}

}  // namespace
}  // namespace ptx::test
