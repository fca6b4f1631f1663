// Which paths a transfer takes, and where they can lead.
#include <gtest/gtest.h>

#include <filesystem>

#include "common/fs/confined.hpp"
#include "common/fs/path.hpp"
#include "common/model/filter.hpp"
#include "tests/unit/support/dice.hpp"

namespace ptx::test {
namespace {

std::string random_path(Dice& dice, const std::vector<std::string>& names) {
  std::string path = names[dice.below(names.size())];
  for (std::uint32_t more = dice.below(4); more > 0; --more) path += '/' + names[dice.below(names.size())];
  return path;
}

TEST(Filter, GlobsMatchWholeComponents) {
  struct Case {
    const char* glob;
    const char* path;
    bool matches;
  };
  for (const auto& [glob, path, matches] : std::vector<Case>{{"optimizer.pt", "run/checkpoint-1/optimizer.pt", true},
                                                             {"optimizer.pt", "run/my-optimizer.pt", false},
                                                             {"*.pt", "run/.hidden.pt", true},
                                                             {"*.pt", "run/\xff.pt", true},
                                                             {"*.pt", "run/a.pth", false},
                                                             {"checkpoint-*/", "run/checkpoint-1/a/b", true},
                                                             {"checkpoint-[12]", "run/checkpoint-3/a", false},
                                                             {"run/*.pt", "run/sub/a.pt", false},
                                                             {"run/**/a.pt", "run/x/y/a.pt", true},
                                                             {"run/**/a.pt", "run/a.pt", true},
                                                             {"run/**/b/**/a.pt", "run/x/b/a.pt", true},
                                                             {"run/**/b/**/a.pt", "run/b/a.pt", true},
                                                             {"run/**/c-*/a.pt", "run/x/c-1/sub/a.pt", false},
                                                             {"**/a.pt", "a.pt", true},
                                                             {"./run/a", "run/a", true},
                                                             {"/logs", "logs/a", true},
                                                             {"/logs", "run/logs/a", false},
                                                             {R"(x\[1\])", "run/x[1]", true}}) {
    EXPECT_EQ(Filter({glob}, {}).wants(path), matches) << glob << " on " << path;
    EXPECT_EQ(Filter({}, {glob}).wants(path), !matches) << glob << " on " << path;
  }
}

TEST(Filter, ExcludeWinsAndAFolderStandsForItsContents) {
  Dice dice(1);
  const std::vector<std::string> names{"a", "b", "ab"};
  const std::vector<std::string> globs{"a", "b", "a*", "?", "**"};
  for (int round = 0; round < 5000; ++round) {
    const std::string include = random_path(dice, globs);
    const std::string exclude = random_path(dice, globs);
    const std::string path = random_path(dice, names);
    const bool included = Filter({include}, {}).wants(path);
    const Filter filter({include}, {exclude});
    ASSERT_EQ(filter.wants(path), included && !Filter({exclude}, {}).wants(path));
    ASSERT_TRUE(!filter.excludes(path) || filter.excludes(fs::join(path, random_path(dice, names)))) << exclude;
  }
}

TEST(Filter, SelectsTheFoldersAboveAndWhatCouldNotBeListed) {
  const std::vector<Entry> entries{{"run", EntryKind::folder},
                                   {"run/logs", EntryKind::folder},
                                   {"run/logs/a.txt"},
                                   {"run/model", EntryKind::folder},
                                   {"run/model/a.pt"},
                                   {"run/pipe", EntryKind::skipped},
                                   skipped_entry("run/x", {.code = Reason::changing, .may_hide_files = true})};
  EXPECT_EQ(Filter({"*.pt"}, {}).select(entries), std::vector<bool>({true, false, false, true, true, false, true}));
  EXPECT_EQ(Filter({}, {"logs", "x"}).select(entries),
            std::vector<bool>({true, false, false, true, true, true, false}));
}

class Confinement : public testing::Test {
 protected:
  static fs::Directory plant(const TemporaryFolder& in) {
    write_tree(in.path(), {{"outside/file", "secret"},
                           {"root/real/file", "mine"},
                           {"root/real/out", "-> ../../outside"},
                           {"root/out", "-> " + (in / "outside")},
                           {"root/up", "-> .."},
                           {"root/file", "-> ../outside/file"}});
    return fs::Directory::open(in / "root");
  }

  TemporaryFolder folder;
  fs::Directory root = plant(folder);
  fs::Confined tree{root};
};

TEST_F(Confinement, NoPathReadsOrWritesOutsideTheRoot) {
  Dice dice(2);
  const std::vector<std::string> names{"real", "real", "new", "out", "up", "outside", "file", "..", ".", ""};
  unsigned refused = 0;
  for (int round = 0; round < 3000; ++round) {
    const std::string path = random_path(dice, names);
    try {
      if (const std::optional<fs::File> file = tree.find_file(path)) {
        ASSERT_NE(file->read_all(100), "secret") << path;
      }
      tree.create(fs::parent_of(path)).open_file(fs::name_of(path), fs::Access::write_or_create).truncate(1);
    } catch (const fs::SystemError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000U);
  EXPECT_LT(refused, 2900U);
  std::filesystem::remove_all(folder / "root");
  EXPECT_EQ(read_tree(folder.path()), Tree({{"outside/", ""}, {"outside/file", "secret"}}));
}

TEST_F(Confinement, FolderSwappedForALinkIsNotFollowed) {
  ASSERT_EQ(tree.find_file("real/file").value().read_all(100), "mine");
  std::filesystem::rename(folder / "root/real", folder / "root/moved");
  std::filesystem::create_directory_symlink("../outside", folder / "root/real");
  tree.create("real/new");
  EXPECT_TRUE(std::filesystem::exists(folder / "root/moved/new"));
  EXPECT_EQ(fs::Confined(root).find("real"), nullptr);
  EXPECT_EQ(read_tree(folder / "outside"), Tree({{"file", "secret"}}));
}

TEST_F(Confinement, NamesThatShareAPrefixAreDifferentFolders) {
  tree.create("real");
  tree.create("really/deep");
  EXPECT_TRUE(std::filesystem::is_directory(folder / "root/really/deep"));
  EXPECT_EQ(tree.status("file").value().kind, fs::Kind::link);
  EXPECT_FALSE(tree.status("out/file"));
}

}  // namespace
}  // namespace ptx::test
