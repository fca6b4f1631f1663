#include <gtest/gtest.h>

#include "common/base/text.hpp"
#include "receiver/sources/store_catalog.hpp"

namespace ptx::receiver {
namespace {

using Paths = std::vector<std::string>;

class CatalogTest : public testing::Test {
 protected:
  CatalogTest() { manifest().layout = store::Layout::of_root(store::Kind::gcs, "p", "run"); }

  store::Manifest& manifest() { return survey.manifests["p/.ptx/run.manifest"].manifest; }

  void add_object(const std::string& name, std::uint64_t size = 1) { survey.objects[name] = {name, "1", size, 7}; }
  void add_folder(const std::string& path, EntryKind kind) {
    manifest().records[path] = {{.path = path, .kind = kind}};
  }
  void add_pending(const std::string& path) { manifest().records[path] = {.entry = {.path = path}, .pending = true}; }
  void add_file(const std::string& path, std::uint64_t size = 1, std::uint32_t chunk_size = kDefaultChunk) {
    manifest().records[path] = {{.path = path, .size = size}, store::Content{"1", 7, chunk_size, size}};
    add_object("p/" + path, size);
  }

  /// A '!' marks the entries that are skipped.
  Paths paths(const std::string& scope, OnWatch on_watch = OnWatch::follow) {
    catalog = make_catalog({store::Kind::gcs, "bkt", scope}, survey, on_watch, {.exclude = exclude});
    const Listing listing({.chunk_size = catalog.chunk_size}, catalog.entries);
    Paths found;
    for (const Entry& entry : listing.entries())
      found.push_back(cat(entry.kind == EntryKind::skipped ? "!" : "", entry.path));
    for (const SourceProblem& problem : catalog.problems)
      found.push_back(cat(code_name(problem.problem.code), " of ", problem.path));
    return found;
  }

  void add_watched_run() {
    manifest().phase = WatchPhase::watching;
    add_folder("run", EntryKind::folder);
    add_file("run/a.log");
    for (const char* step : {"run/checkpoint-9", "run/checkpoint-10", "run/checkpoint-11"}) {
      add_folder(step, EntryKind::checkpoint);
      add_file(cat(step, "/a"));
    }
    add_pending("run/checkpoint-11/b");
  }

  store::Holdings survey;
  Paths exclude;
  Catalog catalog;
};

TEST_F(CatalogTest, AWatchOffersWholeCheckpointsNewestFirst) {
  add_watched_run();
  EXPECT_EQ(paths("p/run"), (Paths{"run", "run/checkpoint-10", "run/checkpoint-10/a", "run/checkpoint-9",
                                   "run/checkpoint-9/a", "run/a.log"}));
  EXPECT_EQ(catalog.phase, WatchPhase::watching);
}

TEST_F(CatalogTest, WhatAWatchHasNotFinishedIsAwaitedIfItIsWanted) {
  add_watched_run();
  add_pending("run/model");
  add_pending("run/optimizer");
  exclude = {"optimizer"};
  paths("p/run");
  EXPECT_EQ(catalog.awaited, (Paths{"run/checkpoint-11", "run/model"}));
}

TEST_F(CatalogTest, ACheckpointThatLacksAFileIsNamedAsAWhole) {
  add_watched_run();
  manifest().phase = WatchPhase::last_round;
  survey.objects.erase("p/run/checkpoint-9/a");
  EXPECT_EQ(paths("p/run"), (Paths{"run", "run/checkpoint-10", "run/checkpoint-10/a", "!run/checkpoint-11",
                                   "!run/checkpoint-9", "run/a.log"}));
}

TEST_F(CatalogTest, ACheckpointDoesWithoutAnExcludedFile) {
  add_folder("run/checkpoint-1", EntryKind::checkpoint);
  add_file("run/checkpoint-1/model");
  add_file("run/checkpoint-1/optimizer");
  survey.objects.erase("p/run/checkpoint-1/optimizer");
  exclude = {"optimizer"};
  EXPECT_EQ(paths("p/run"), (Paths{"run/checkpoint-1", "run/checkpoint-1/model", "!run/checkpoint-1/optimizer"}));
}

TEST_F(CatalogTest, ALookAtAWatchSaysWhatIsUnfinished) {
  add_watched_run();
  const Paths found = paths("p/run", OnWatch::look_once);
  EXPECT_EQ(std::count(found.begin(), found.end(), "!run/checkpoint-11/b"), 1);
  EXPECT_EQ(catalog.phase, WatchPhase::single);
}

TEST_F(CatalogTest, OneCheckpointOfAWatchIsNotFollowed) {
  add_watched_run();
  EXPECT_EQ(paths("p/run/checkpoint-10"), (Paths{"checkpoint-10", "checkpoint-10/a"}));
  EXPECT_EQ(catalog.phase, WatchPhase::single);
  EXPECT_EQ(paths("p/run/checkpoint-11"),
            (Paths{"checkpoint-11", "checkpoint-11/a", "!checkpoint-11/b", "unfinished_upload of checkpoint-11"}));
}

TEST_F(CatalogTest, TheChunkSizeOfMostBytesKeepsItsHashes) {
  add_file("run/large", 9 * kMiB, 64 * kKiB);
  add_file("run/medium", kMiB);
  add_file("run/tiny", 64 * kKiB);
  paths("p/run");
  EXPECT_EQ(catalog.chunk_size, 64 * kKiB);
  EXPECT_NE(catalog.places.at(0).record, nullptr);
  EXPECT_EQ(catalog.places.at(1).record, nullptr);
  EXPECT_NE(catalog.places.at(2).record, nullptr);
}

TEST_F(CatalogTest, ATerabyteOfForeignObjectsGetsLargerChunks) {
  add_object("huge", 5000 * kGiB);
  EXPECT_EQ(paths("huge"), Paths{"huge"});
}

TEST_F(CatalogTest, AFolderWinsOverAFileOfItsName) {
  for (const char* name : {"d", "d/a", "d/a/b", "d/a (clash 3)"}) add_object(name);
  EXPECT_EQ(paths("d"), (Paths{"d/a/b", "!d/a (clash 2)", "d/a (clash 3)", "!d (clash 1)"}));
}

TEST_F(CatalogTest, AnEmptyObjectWithAFoldersNameIsItsPlaceholder) {
  add_object("tf", 0);
  add_object("tf/saved_model.pb");
  EXPECT_EQ(paths("tf"), Paths{"tf/saved_model.pb"});
}

TEST_F(CatalogTest, WhatIsBeingPrunedIsLeftOutWithItsObjects) {
  add_file("run/checkpoint-1/a");
  add_file("run/log");
  manifest().pruned.insert(manifest().records.extract("run/checkpoint-1/a"));
  EXPECT_EQ(paths("p/run"), Paths{"run/log"});
}

TEST_F(CatalogTest, AStandInNeverDisplacesARealFile) {
  for (const char* name : {"d/(..)", "d/..", "d/../x"}) add_object(name);
  const Paths found = paths("d");
  EXPECT_EQ(found.size(), 3U);
  EXPECT_EQ(std::count(found.begin(), found.end(), "d/(..)"), 1);
}

}  // namespace
}  // namespace ptx::receiver
