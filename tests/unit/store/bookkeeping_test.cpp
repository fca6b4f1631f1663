#include "sender/store/bookkeeping.hpp"

#include <gtest/gtest.h>

#include "sender/store/leftovers.hpp"

namespace ptx::sender {
namespace {

using Paths = std::vector<std::string>;

Entry folder(std::string path) { return {.path = std::move(path), .kind = EntryKind::folder}; }
Entry link(std::string path, std::string target) {
  return {.path = std::move(path), .kind = EntryKind::link, .extras = Extras{.target = std::move(target)}};
}
Outcome stored() { return {.content = store::Content{"1"}}; }

TEST(Bookkeeping, OnlyANewOrChangedFileIsPending) {
  store::Manifest manifest;
  EXPECT_TRUE(announce(manifest, {.path = "a"}));
  settle(manifest, {.path = "a"}, stored());
  EXPECT_FALSE(announce(manifest, {.path = "a", .revision = 7}));
  EXPECT_TRUE(announce(manifest, {.path = "a", .mtime_ns = 1}));
  EXPECT_EQ(manifest.find("a")->content, store::Content{"1"});
}

TEST(Bookkeeping, AFailureKeepsTheEarlierVersionOrRecordsItsReason) {
  store::Manifest manifest;
  settle(manifest, {.path = "old"}, stored());
  store::Record still_pending = *manifest.find("old");
  still_pending.pending = true;
  for (const char* path : {"old", "new"}) {
    announce(manifest, {.path = path, .size = 5});
    settle(manifest, {.path = path, .size = 5}, {FileStatus::undelivered, {Reason::unreadable, "why"}});
  }
  EXPECT_EQ(*manifest.find("old"), still_pending);
  EXPECT_EQ(manifest.find("new")->entry.problem(), (Problem{Reason::not_uploaded, "it was not uploaded: why"}));
  EXPECT_FALSE(manifest.find("new")->pending);
}

TEST(Bookkeeping, AFileThatIsSkippedUntilTheNextListingIsPending) {
  store::Manifest manifest;
  Entry changing = skipped_entry("a", {Reason::changing});
  EXPECT_FALSE(announce(manifest, changing));
  changing.extras.set(&Extras::relist, true);
  EXPECT_TRUE(announce(manifest, changing));
  EXPECT_EQ(*manifest.find("a"), (store::Record{.entry = {.path = "a"}, .pending = true}));
}

TEST(Bookkeeping, AClashLeavesAHalfReplacedFilePending) {
  store::Manifest manifest;
  settle(manifest, {.path = "a"}, stored());
  announce(manifest, {.path = "a", .size = 5});
  settle(manifest, {.path = "a", .size = 5}, {FileStatus::different});
  EXPECT_TRUE(manifest.find("a")->pending);
}

TEST(Bookkeeping, OnlyWhatStandsForNoDataIsDroppedUnasked) {
  store::Manifest manifest;
  for (const char* path : {"r/dropped", "r/dropped.tmp", "r/excluded", "r/lost/a.tmp"})
    announce(manifest, {.path = path});
  for (const auto& [path, why] : {std::pair{"r/pipe", Reason::never_sent}, {"r/unread", Reason::unreadable}}) {
    settle(manifest, {.path = path, .kind = EntryKind::skipped}, {FileStatus::undelivered, {why}});
  }
  const Listing listing({}, {folder("r")});
  EXPECT_EQ(retire_unlisted(manifest, ListedPaths(listing), Filter({}, {"excluded"})),
            (Paths{"r/dropped", "r/excluded", "r/lost/a.tmp", "r/unread"}));
  EXPECT_EQ(manifest.records.size(), 4U);
  EXPECT_EQ(*manifest.find("r/dropped"), store::Record{{.path = "r/dropped"}});
}

TEST(Bookkeeping, AnOldVersionStaysPendingUnlessItIsALooseLog) {
  store::Manifest manifest;
  announce(manifest, {.path = "r/c", .kind = EntryKind::checkpoint});
  for (const char* path : {"r/c/vocab.txt", "r/log", "r/lost/old", "r/model"}) {
    settle(manifest, {.path = path}, stored());
    announce(manifest, {.path = path, .size = 5});
  }
  const Listing listing({}, {folder("r"), folder("r/c")});
  for (const std::string& path : retire_unlisted(manifest, ListedPaths(listing), Filter({}, {}))) {
    EXPECT_TRUE(manifest.find(path)->pending);
  }
  EXPECT_FALSE(manifest.find("r/log")->pending);
  EXPECT_EQ(forget_excluded(manifest, Filter({}, {"r"})), (Paths{"r/c/vocab.txt", "r/lost/old", "r/model"}));
  EXPECT_EQ(manifest.find("r/model")->content, store::Content{"1"});
  EXPECT_FALSE(manifest.find("r/model")->pending);
}

TEST(Bookkeeping, AForgottenCheckpointLeavesNoEmptyFolder) {
  store::Manifest manifest;
  announce(manifest, {.path = "r/c", .kind = EntryKind::checkpoint});
  for (const char* path : {"r/c/a", "r/other"}) announce(manifest, {.path = path});
  EXPECT_EQ(forget_excluded(manifest, Filter({}, {"c"})), Paths{"r/c/a"});
  EXPECT_EQ(manifest.find("r/c"), nullptr);
  EXPECT_NE(manifest.find("r/other"), nullptr);
}

TEST(Bookkeeping, AWatchReplacesOnlyItsOwnLinks) {
  store::Manifest manifest;
  settle(manifest, link("plain", "a"), {});
  manifest.phase = WatchPhase::watching;
  settle(manifest, link("watched", "a"), {});
  EXPECT_EQ(judge_objectless(manifest, link("plain", "b"), false, false).status, FileStatus::different);
  EXPECT_EQ(judge_objectless(manifest, link("watched", "b"), false, false).status, FileStatus::delivered);
  manifest.phase = WatchPhase::single;
  EXPECT_EQ(judge_objectless(manifest, link("watched", "b"), false, false).status, FileStatus::different);
}

TEST(Bookkeeping, NothingTakesThePlaceOfAFolderWithRecordsInIt) {
  store::Manifest manifest;
  for (const char* path : {"a.txt", "a/b", "c.txt"}) settle(manifest, {.path = path}, stored());
  EXPECT_TRUE(obstacle_to_file(manifest, {.path = "a"}, true));
  EXPECT_FALSE(obstacle_to_file(manifest, {.path = "c"}, false));
  EXPECT_EQ(judge_objectless(manifest, link("a", "x"), false, true).status, FileStatus::different);
}

TEST(Bookkeeping, AWatchClaimsOnlyWhatItMayWrite) {
  store::Manifest manifest{.phase = WatchPhase::watching};
  announce(manifest, {.path = "free", .size = 5});
  announce(manifest, {.path = "taken", .size = 5}, false);
  EXPECT_TRUE(manifest.is_unrecorded_watch_write("free", {.size = 5}));
  EXPECT_FALSE(manifest.is_unrecorded_watch_write("free", {.size = 5, .attributes = {.watch_mark = ""}}));
  EXPECT_FALSE(manifest.is_unrecorded_watch_write("taken", {.size = 5}));
}

TEST(Bookkeeping, AnUploadIsAbandonedOnlyIfTheSourceLostItOrTheUserGivesItUp) {
  store::Manifest manifest;
  for (const char* path : {"r/excluded", "r/listed", "r/lost"}) announce(manifest, {.path = path});
  const Listing listing({}, {{.path = "r/listed"}});
  const ListedPaths listed(listing);
  EXPECT_EQ(find_abandoned(manifest, listed, {.exclude = {"excluded"}}), Paths{"r/lost"});
  EXPECT_EQ(find_abandoned(manifest, listed, {.exclude = {"excluded"}, .overwrite = true}),
            (Paths{"r/excluded", "r/lost"}));
  EXPECT_EQ(find_abandoned(manifest, listed, {.include = {"listed"}}), Paths{});
  EXPECT_EQ(find_abandoned(manifest, listed, {.latest = true}), Paths{});
}

}  // namespace
}  // namespace ptx::sender
