#include <gtest/gtest.h>

#include <algorithm>

#include "common/base/text.hpp"
#include "common/store/drive/naming.hpp"
#include "common/store/drive_address.hpp"

namespace ptx::store::drive {
namespace {

TEST(DriveAddress, EachWayToWriteAPlaceGivesOneAddress) {
  for (const auto& [typed, meant] : std::initializer_list<std::pair<const char*, const char*>>{
           {"GDRIVE:///Colab Notebooks//run/", "gdrive://Colab Notebooks/run"},
           {"gdrive://My Drive/run", "gdrive://run"},
           {"gdrive:///content/drive/MyDrive/run", "gdrive://run"},
           {"gdrive://content/drive/run", "gdrive://content/drive/run"},
           {"gdrive://MyDrive/MyDrive", "gdrive://MyDrive/MyDrive"},
           {"gdrive://MyDrive/id:a b", "gdrive://MyDrive/id:a b"},
           {"https://drive.google.com/drive/u/1/my-drive", "gdrive://"},
           {"https://drive.google.com/drive/u/0/folders/1a-_?usp=sharing", "gdrive://id:1a-_"},
           {"https://drive.google.com/file/d/0B/view?usp=sharing&resourcekey=0-k", "gdrive://id:0B:0-k"},
           {"https://drive.google.com/open?id=1a&usp=drive_fs", "gdrive://id:1a"},
           {"https://drive.usercontent.google.com/download?export=download&id=1a", "gdrive://id:1a"}}) {
    EXPECT_EQ(Location::parse(typed).url(), meant);
    EXPECT_EQ(Location::parse(meant).url(), meant);
  }
  EXPECT_FALSE(kind_of("https://drive.google.com.example/file/d/1a/view"));
  EXPECT_THROW(Location::parse("gdrive://id:1' or 'a"), Error);
}

TEST(DriveAddress, AMountedFolderHasOne) {
  EXPECT_EQ(behind_drive_mount("content/drive/MyDrive/runs/a").value().url(), "gdrive://runs/a");
  EXPECT_EQ(behind_drive_mount("G:/My Drive").value().url(), "gdrive://");
  EXPECT_FALSE(behind_drive_mount("mnt/bucket/runs"));
}

TEST(DriveNames, OnlyPtxsOwnFoldersMergeWhateverTheOrder) {
  constexpr Item::Type kFolder = Item::Type::folder;
  std::vector<Item> items{{"1", "a", Item::Type::file, "1"}, {"2", "a", kFolder, "2"},
                          {"3", "a", kFolder, "4", true},    {"4", "a", kFolder, "3", true},
                          {"4", "a", kFolder, "3", true},    {"5", "a (twin 2)", Item::Type::file, "0"}};
  do {
    std::map<std::string, std::string> ids;
    for (const auto& [name, bearer] : name_items(items)) {
      for (const Item& item : bearer.items) ids[name] += item.id;
    }
    EXPECT_EQ(ids,
              (decltype(ids){{"a", "43"}, {"a (twin 1)", "1"}, {"a (twin 2)", "2"}, {"a (twin 2) (twin 5)", "5"}}));
  } while (std::next_permutation(items.begin(), items.end(), [](auto& a, auto& b) { return a.id < b.id; }));
}

TEST(DriveJson, AFolderIsPtxsOnlyWhereAndAsPtxMadeIt) {
  const std::string made = describe({.id = "1", .name = "run", .type = Item::Type::folder, .parent = "here"});
  EXPECT_TRUE(parse_item(made).value().is_ours);
  for (const std::string_view word : {"run", "here"})
    EXPECT_FALSE(parse_item(std::string(made).insert(made.find(word), "x")).value().is_ours) << word;
}

TEST(DriveJson, TakesNoOtherDocumentForAnItemOrAnEmptyList) {
  for (const char* bad : {"", "{}", "<html>", R"({"id": "1"})", R"({"id": "../1", "size": "1"})", R"({"files": [{}]})",
                          R"({"files": [], "incompleteSearch": true})", R"({"ids": ["a'"]})"}) {
    EXPECT_FALSE(parse_item(bad) || parse_page(bad) || parse_ids(bad)) << bad;
  }
}

}  // namespace
}  // namespace ptx::store::drive
