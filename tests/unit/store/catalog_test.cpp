#include <gtest/gtest.h>

#include "common/base/text.hpp"
#include "common/checkpoint/find_saves.hpp"
#include "receiver/sources/store_catalog.hpp"

namespace ptx::receiver {
namespace {

using Paths = std::vector<std::string>;

class CatalogTest : public testing::Test {
 protected:
  CatalogTest() { holdings.roots = {&root}; }

  void add_object(const std::string& name, std::uint64_t size = 1) { holdings.foreign[name] = {name, "1", size, 7}; }

  store::StoredFile file(const std::string& path, std::uint64_t size = 1, std::uint32_t chunk_size = kDefaultChunk) {
    holdings.recorded["p/" + path] = {"p/" + path, "1", size, 7};
    return {{.path = path, .size = size}, store::Content{"1", 7, chunk_size, size, hash_of(bytes_of(path))}};
  }

  store::Tag add(store::Record record) {
    record.label.number = record.label.sequence = root.view.highest() + 1;
    record.label.id = store::tag_of(cat(record.label.number));
    record.label.phase = phase;
    for (store::StoredFile& one : record.files) one.age = record.label.number;
    root.view.fill(record);
    root.view.settle();
    return record.id();
  }

  store::Tag add_checkpoint(int step, const Paths& names = {"model.bin"}) {
    const std::string folder = cat("run/checkpoint-", step);
    store::Record commit{.files = {{{.path = folder, .kind = EntryKind::checkpoint}}}};
    for (const std::string& name : names) commit.files.push_back(file(cat(folder, '/', name)));
    std::vector<Entry> entries;
    entries.reserve(commit.files.size());
    for (const store::StoredFile& one : commit.files) entries.push_back(one.entry);
    checkpoint::find_saves(entries, {.ready_file = ""});
    commit.row = entries.back().save;
    return add(std::move(commit));
  }

  void add_claim(const std::string& path) { add({.label = {store::RecordKind::claim}, .files = {{{.path = path}}}}); }

  /// A '!' marks the entries that are skipped.
  Paths paths(const std::string& scope, OnWatch on_watch = OnWatch::follow) {
    catalog = make_catalog({store::Kind::gcs, "bkt", scope}, holdings, on_watch, {.exclude = exclude});
    const Listing listing({.chunk_size = catalog.chunk_size}, catalog.entries);
    Paths found;
    for (const Entry& entry : listing.entries())
      found.push_back(cat(entry.kind == EntryKind::skipped ? "!" : "", entry.path));
    for (const SourceProblem& problem : catalog.problems)
      found.push_back(cat(code_name(problem.problem.code), " of ", problem.path));
    return found;
  }

  void add_watched_run() {
    phase = store::Phase::watching;
    add({.files = {{{.path = "run", .kind = EntryKind::folder}}, file("run/a.log")}});
    for (const int step : {9, 10}) add_checkpoint(step);
    add_claim("run/checkpoint-11/model.bin");
  }

  store::StoredRoot root{store::RootNames::of_root(store::Kind::gcs, "p", "run")};
  store::Phase phase = store::Phase::single;
  store::Holdings holdings;
  Paths exclude;
  Catalog catalog;
};

TEST_F(CatalogTest, AWatchOffersWholeCheckpointsNewestFirst) {
  add_watched_run();
  EXPECT_EQ(paths("p/run"), (Paths{"run", "run/checkpoint-10", "run/checkpoint-10/model.bin", "run/checkpoint-9",
                                   "run/checkpoint-9/model.bin", "run/a.log"}));
  EXPECT_EQ(catalog.phase, WatchPhase::watching);
}

TEST_F(CatalogTest, WhatAWatchHasNotFinishedIsAwaitedIfItIsWanted) {
  add_watched_run();
  add_claim("run/optimizer");
  exclude = {"optimizer"};
  paths("p/run");
  EXPECT_EQ(catalog.awaited, Paths{"run/checkpoint-11/model.bin"});
}

TEST_F(CatalogTest, AWatchIsFollowedBeforeItsFirstCommit) {
  phase = store::Phase::watching;
  add_claim("run/checkpoint-1/model.bin");
  EXPECT_EQ(paths("p/run"), Paths());
  EXPECT_EQ(catalog.phase, WatchPhase::watching);
}

TEST_F(CatalogTest, ACheckpointThatLacksAFileIsNamedAsAWhole) {
  for (const int step : {9, 10}) add_checkpoint(step);
  holdings.recorded.erase("p/run/checkpoint-9/model.bin");
  EXPECT_EQ(paths("p/run"), (Paths{"run/checkpoint-10", "run/checkpoint-10/model.bin", "!run/checkpoint-9"}));
}

TEST_F(CatalogTest, ACheckpointDoesWithoutAnExcludedFile) {
  add_checkpoint(1, {"model.bin", "optimizer.pt"});
  holdings.recorded.erase("p/run/checkpoint-1/optimizer.pt");
  exclude = {"optimizer.pt"};
  EXPECT_EQ(paths("p/run"),
            (Paths{"run/checkpoint-1", "run/checkpoint-1/model.bin", "!run/checkpoint-1/optimizer.pt"}));
}

TEST_F(CatalogTest, ALookAtAWatchSaysWhatIsUnfinished) {
  add_watched_run();
  const Paths found = paths("p/run", OnWatch::look_once);
  EXPECT_EQ(std::count(found.begin(), found.end(), "!run/checkpoint-11/model.bin"), 1);
  EXPECT_EQ(catalog.phase, WatchPhase::single);
}

TEST_F(CatalogTest, OneCheckpointOfAWatchIsNotFollowed) {
  add_watched_run();
  EXPECT_EQ(paths("p/run/checkpoint-10"), (Paths{"checkpoint-10", "checkpoint-10/model.bin"}));
  EXPECT_EQ(catalog.phase, WatchPhase::single);
}

TEST_F(CatalogTest, TheChunkSizeOfMostBytesKeepsItsHashes) {
  add({.files = {file("run/large", 9 * kMiB, 64 * kKiB), file("run/medium", kMiB), file("run/tiny", 64 * kKiB)}});
  paths("p/run");
  EXPECT_EQ(catalog.chunk_size, 64 * kKiB);
  EXPECT_NE(catalog.places.at(0).file, nullptr);
  EXPECT_EQ(catalog.places.at(1).file, nullptr);
  EXPECT_NE(catalog.places.at(2).file, nullptr);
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
  add({.files = {file("run/log")}});
  add({.label = {store::RecordKind::drop}, .targets = {add_checkpoint(1)}});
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
