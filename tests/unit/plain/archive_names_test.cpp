#include <gtest/gtest.h>

#include "receiver/extract/split_names.hpp"

namespace ptx::receiver {
namespace {

using Names = std::vector<std::string>;

TEST(ArchiveNames, SayWhetherContentDecides) {
  for (const char* name : {"run.tar", "RUN.TGZ", "run.tar.zst", "run.tbz2", "model.pt.zip"}) {
    EXPECT_EQ(kind_of_name(name), NameKind::archive) << name;
  }
  for (const char* name :
       {"b", "run.gz", "run.2025-01-31", "llama-3.1", "run.v2", "run.tar.1", ".run", "run.tgz.bak"}) {
    EXPECT_EQ(kind_of_name(name), NameKind::says_nothing) << name;
  }
  for (const char* name : {"a.pt", "a.bin", "a.ckpt", "a.pth.tar", "a.keras", "a.npz", "a.nemo", "a.whl", "a.docx"}) {
    EXPECT_EQ(kind_of_name(name), NameKind::other) << name;
  }
}

TEST(ArchiveNames, MembersShowAModelOrADocument) {
  const Names torch{"archive/data.pkl", "archive/data/0", "archive/version"};
  EXPECT_TRUE(is_model_or_document(torch, NameKind::archive));
  for (const Names& members :
       {torch, Names{"a.npy", "b.npy"}, Names{"./model_config.yaml"}, Names{"[Content_Types].xml"},
        Names{"x/a.py", "x-1.dist-info/WHEEL"}, Names{"metadata.json", "model.weights.h5"}}) {
    EXPECT_TRUE(is_model_or_document(members, NameKind::says_nothing)) << members.front();
  }
  EXPECT_FALSE(is_model_or_document(Names{"a.npy"}, NameKind::archive));
  EXPECT_FALSE(is_model_or_document(Names{"run/data.pkl", "run/a.npy"}, NameKind::says_nothing));
}

PartSeries series_of(const Names& names) {
  const FolderNames folder(names.begin(), names.end());
  const std::optional<PartName> first = find_first_part(names.back(), folder);
  return first ? list_parts(*first, folder) : PartSeries();
}

TEST(SplitNames, CountAsSplitDoes) {
  for (const Names& names : {Names{"xaa", "xab", "xac"}, Names{"run_p_aa", "run_p_ab"}, Names{"dataaa", "dataab"},
                             Names{"run.tgz.00", "run.tgz.01"}, Names{"run.zip.001", "run.zip.002"},
                             Names{"run.aa.part", "run.ab.part"}, Names{"run.part1of2", "run.part2of2"}}) {
    EXPECT_EQ(series_of(names).parts, names);
  }
}

TEST(SplitNames, FollowACounterThatWidens) {
  Names unpadded;
  Names widened;
  for (int number = 1; number <= 12; ++number) unpadded.push_back("run.part" + std::to_string(number));
  for (int number = 0; number < 92; ++number) {
    widened.push_back((number < 10 ? "x0" : "x") + std::to_string(number < 90 ? number : 8910 + number));
  }
  EXPECT_EQ(series_of(unpadded).parts, unpadded);
  EXPECT_EQ(series_of(widened).parts, widened);
}

TEST(SplitNames, ShowAGap) {
  const PartSeries series = series_of({"xaa", "xab", "xad"});
  EXPECT_EQ(series.parts, (Names{"xaa", "xab"}));
  EXPECT_EQ(series.next, "xac");
  EXPECT_EQ(series.later, Names{"xad"});
  EXPECT_EQ(find_missing_first_part("run.tgz.ab", {"run.tgz.ab"}).value_or(PartName()).text(), "run.tgz.aa");
  EXPECT_FALSE(find_missing_first_part("step_02", {"step_02", "step_03"}));
}

TEST(SplitNames, SizesShowAShortPart) {
  using Sizes = std::vector<std::uint64_t>;
  for (const Sizes& sizes : {Sizes{5}, Sizes{50, 50, 1}, Sizes{50, 50, 52}, Sizes{51, 50, 50}}) {
    EXPECT_EQ(find_short_part(sizes), std::nullopt);
  }
  EXPECT_EQ(find_short_part(Sizes{50, 49, 50, 7}), 1);
  EXPECT_EQ(find_short_part(Sizes{20, 50, 7}), 0);
}

}  // namespace
}  // namespace ptx::receiver
