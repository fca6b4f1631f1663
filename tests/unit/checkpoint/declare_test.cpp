#include "common/checkpoint/declare.hpp"

#include <gtest/gtest.h>

#include "tests/unit/checkpoint/written.hpp"

namespace ptx::test {
namespace {

/// Writes one file, and declares it.
Save declare(Written& run, const std::string& name, std::optional<std::uint64_t> step, bool is_reused = false) {
  Entry& entry = run.add(name);
  Save row = checkpoint::declare_save({&entry, 1}, {.paths = {entry.path}, .step = step}, is_reused);
  row.witness = {1};
  row.seen_at = run.files.size();
  entry.save = SharedSave(row);
  return row;
}

TEST(Declare, StepsOrderWhatNamesDoNot) {
  Written run;
  declare(run, "job-93", 10);
  declare(run, "zebra", 20);
  declare(run, "job-17", 30);
  EXPECT_EQ(run.resumed(), "job-17");
  EXPECT_EQ(run.deleted(1), (Names{"job-93", "zebra"}));
}

TEST(Declare, ASaveGoesOnWithTheSeriesOfOneThatWasRestored) {
  Written run{{"epoch=1-step=20.ckpt"}};
  declare(run, "epoch=2-step=40.ckpt", 40);
  EXPECT_EQ(run.left_out(&Options::latest), Names{"epoch=1-step=20.ckpt"});
  EXPECT_EQ(run.deleted(1), Names());
}

TEST(Declare, ANameThatIsWrittenAgainOrIsTheBestIsNeverDeleted) {
  Written run;
  declare(run, "best.pt", 1);
  declare(run, "last.pt", 2);
  declare(run, "slot_0.pt", 3, true);
  declare(run, "model.pt", std::nullopt);
  declare(run, "next.pt", 5);
  EXPECT_EQ(run.deleted(0), Names{"next.pt"});
  EXPECT_EQ(run.resumed(), "next.pt");
}

TEST(Declare, AFolderThatHoldsADeclaredSaveIsNotTakenForOne) {
  Written run{{"7/model.safetensors"}};
  declare(run, "7/zebra", 1);
  EXPECT_EQ(run.resumed(), "7/zebra");
}

}  // namespace
}  // namespace ptx::test
