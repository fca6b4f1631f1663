// A guess may change the order, never the outcome: whatever a trainer calls its files, its last save is safe.
#include <gtest/gtest.h>

#include "common/base/text.hpp"
#include "tests/unit/checkpoint/written.hpp"
#include "tests/unit/support/dice.hpp"

namespace ptx::test {
namespace {

constexpr std::uint64_t kSeeds = 3000;

/// One trainer's way of naming, drawn at random.
class Naming {
 public:
  explicit Naming(Dice& dice) : dice_(dice) {
    // E is the epoch, S the step, T a step that starts again in each epoch, L a loss, and P the part of the save.
    const std::string joint = pick({"_", "-", "=", "", "."});
    const std::string label =
        pick({"step", "epoch", "iter", "ckpt", "checkpoint", "global_step", "snap", "v", "x", ""});
    std::vector<std::string> pieces{
        pick({label + joint + "S", label + joint + "E", "epoch" + joint + "E_step" + joint + "T", "E_T",
              label + joint + "E_T", "S_steps", "last", "latest", "current"})};
    const auto insert = [&](std::string piece) {
      pieces.insert(pieces.begin() + dice_.below(pieces.size() + 1), std::move(piece));
    };
    if (dice_.one_in(3)) insert(pick({"L", "lossL", "val_loss=L"}));
    if (dice_.one_in(3)) insert(pick({"resnet50", "llama-2-7b", "fold3", "lr0.001", "best", "run_7", "2024"}));
    parts_ = pick<std::vector<std::string>>({{"model"},
                                             {"model", "optimizer"},
                                             {"G", "D"},
                                             {"rank0", "rank1"},
                                             {"0", "1"},
                                             {"00001-of-00002", "00002-of-00002"}});
    const bool is_folder = dice_.one_in(3);
    if (!is_folder) insert("P");
    const std::string between = pick({"_", "-"});
    for (const std::string& piece : pieces) pattern_ += (pattern_.empty() ? "" : between) + piece;
    pattern_ +=
        (is_folder ? "/P" : "") + pick({".pt", ".pth", ".ckpt", ".safetensors", ".keras", ".pth.tar", ".bin", ".zip"});
  }

  [[nodiscard]] bool has_counter() const { return pattern_.find_first_of("ES") != std::string::npos; }

  std::vector<std::string> files_of(unsigned save) {
    const std::string loss = cat("0.", 10 + dice_.below(90));
    std::vector<std::string> names;
    for (const std::string& part : parts_) {
      const std::map<char, std::string> values{{'E', cat(save / 2 + 8)},
                                               {'S', cat(save * 450)},
                                               {'T', cat(900 - save % 2 * 800 + save / 2)},
                                               {'L', loss},
                                               {'P', part}};
      std::string& name = names.emplace_back();
      for (const char letter : pattern_) name += values.contains(letter) ? values.at(letter) : cat(letter);
    }
    return names;
  }

 private:
  template <typename Choice = std::string>
  Choice pick(const std::vector<Choice>& choices) {
    return choices[dice_.below(choices.size())];
  }

  Dice& dice_;
  std::string pattern_;
  std::vector<std::string> parts_;
};

TEST(Renaming, TheLastSaveIsNeverLeftOutOrDeleted) {
  unsigned shortened = 0;
  unsigned pruned = 0;
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    Dice dice(seed);
    Naming naming(dice);
    Written run;
    std::vector<std::string> last;
    // The trainer may have begun again from an earlier step.
    for (unsigned count = 1 + dice.below(6), save = 1; count-- > 0; save = dice.one_in(8) ? 1 : save + 1) {
      last = naming.files_of(save);
      std::erase_if(run.files,
                    [&](const Entry& old) { return std::count(last.begin(), last.end(), old.path.substr(2)) != 0; });
      run.save(last);
    }
    // A user who declares `current_0.pt` and `current_1.pt` has said that they are two saves.
    if (dice.one_in(2) && naming.has_counter()) run.checkpoints = {"/r/*"};
    Names left_out;
    try {
      left_out = run.left_out(&Options::latest);
    } catch (const NotFound& error) {
      ASSERT_EQ(error.code(), ErrorCode::no_finished_checkpoint) << "seed " << seed << ": " << last[0];
    }
    const Names deleted = run.deleted(1);
    for (const std::string& name : last) {
      ASSERT_FALSE(left_out.contains(name)) << "seed " << seed << " left out " << name;
      ASSERT_FALSE(deleted.contains(name.substr(0, name.find('/')))) << "seed " << seed << " deleted " << name;
    }
    shortened += left_out.empty() ? 0 : 1;
    pruned += deleted.empty() ? 0 : 1;
  }
  EXPECT_GT(shortened, kSeeds / 10) << "the property would hold for want of trying";
  EXPECT_GT(pruned, kSeeds / 10);
}

}  // namespace
}  // namespace ptx::test
