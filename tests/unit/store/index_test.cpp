#include <gtest/gtest.h>

#include "common/checkpoint/find_saves.hpp"
#include "receiver/sources/store_catalog.hpp"
#include "sender/store/bookkeeping.hpp"
#include "sender/store/prune.hpp"
#include "tests/unit/support/fake_clock.hpp"
#include "tests/unit/support/memory_store.hpp"

namespace ptx::store {
namespace {

using Paths = std::vector<std::string>;

/// Records checkpoints as a watch does. Their objects are empty, and claim the size that the test gives.
class IndexTest : public testing::Test {
 protected:
  struct Writer {
    explicit Writer(IndexTest& test)
        : store(test.bucket, "p", test.session), index(store, Layout::of_root(Kind::s3, "p", "run")) {
      index.refresh({}, true, stop);
      manifest = index.manifest();
      manifest.phase = WatchPhase::watching;
    }

    void save() { index.save(manifest, true, stop); }

    void send(const std::vector<Entry>& entries) {
      index.group_checkpoints(entries);
      for (const Entry& entry : entries) sender::announce(manifest, entry);
      save();
      for (const Entry& entry : entries) sender::settle(manifest, entry, {.content = upload(entry)});
      save();
    }

    std::optional<Content> upload(const Entry& entry) {
      if (entry.kind != EntryKind::file) return std::nullopt;
      const auto table =
          std::make_shared<ChunkTable>(ChunkTable{std::vector<Hash>((entry.size + kDefaultChunk - 1) / kDefaultChunk)});
      const Hash fingerprint = fingerprint_of(table->hashes);
      MemoryBody body({});
      const Object object = put_own(store, "p/" + entry.path, body, stop);
      stored_size(object.name) = entry.size;
      return Content{object.version, 0,           kDefaultChunk,
                     entry.size,     fingerprint, manifest.content_id(entry.path, fingerprint),
                     table};
    }

    std::function<std::uint64_t&(const std::string&)> stored_size;
    Stop stop;
    test::MemoryStore store;
    Index index;
    Manifest manifest;
  };

  std::unique_ptr<Writer> writer() {
    auto made = std::make_unique<Writer>(*this);
    made->stored_size = [this](const std::string& name) -> std::uint64_t& {
      return bucket.objects.at(name).first.size;
    };
    return made;
  }

  static std::vector<Entry> checkpoint(int step, std::string best = "", std::uint64_t size = 1) {
    const std::string folder = cat("run/checkpoint-", step);
    std::vector<Entry> entries{{.path = folder, .kind = EntryKind::checkpoint},
                               {.path = folder + "/model.safetensors", .size = size, .mtime_ns = step},
                               {.path = folder + "/optimizer.pt", .size = 1, .mtime_ns = step}};
    ptx::checkpoint::find_saves(entries, {.ready_file = ""});
    ptx::checkpoint::revise_rows(entries, [&](Save& row, std::span<const EntryIndex>) {
      if (!best.empty()) row.best = {best};
    });
    return entries;
  }

  /// The checkpoints that a receiver is offered, with a '!' for everything that is skipped and for each problem.
  Paths offered(const std::string& scope = "p/run", bool newest_only = false) {
    test::MemoryStore store(bucket, scope, session);
    Survey survey(store, newest_only);
    survey.take();
    Paths found;
    const receiver::Catalog catalog =
        receiver::make_catalog(store.location(), survey.holdings(), receiver::OnWatch::look_once, options);
    for (const Entry& entry : catalog.entries) {
      if (entry.kind == EntryKind::skipped) found.push_back('!' + entry.path);
      if (entry.path.ends_with("/model.safetensors") && entry.kind == EntryKind::file)
        found.emplace_back(fs::name_of(fs::parent_of(entry.path)));
    }
    for (const SourceProblem& problem : catalog.problems) found.push_back(cat('!', code_name(problem.problem.code)));
    return found;
  }

  Paths parts() {
    Paths names;
    for (const auto& [name, object] : bucket.objects) {
      if (name.starts_with("p/.ptx/run.index/")) names.push_back(name);
    }
    return names;
  }

  void prune(unsigned keep_last) {
    test::MemoryStore store(bucket, "p/run", session);
    sender::prune_store(store, keep_last);
  }

  Options options{.streams = 1};
  test::FakeClock clock;
  Session session{options, clock};
  test::MemoryStore::Bucket bucket;
};

TEST_F(IndexTest, ALateCheckpointCostsWhatTheFirstDidAndIsReadAlone) {
  const auto watch = writer();
  std::vector<std::uint64_t> costs;
  for (int step = 100; step < 160; ++step) {
    const std::uint64_t before = bucket.bytes_written;
    watch->send(checkpoint(step));
    costs.push_back(bucket.bytes_written - before);
  }
  EXPECT_LE(costs.back(), costs.front());
  EXPECT_EQ(parts().size(), 60U);
  bucket.bytes_read = 0;
  EXPECT_EQ(offered("p/run/checkpoint-130"), Paths{"checkpoint-130"});
  EXPECT_LT(bucket.bytes_read, costs.front());
}

TEST_F(IndexTest, TheNewestAreReadWithTheBestAndMoreOnlyIfNoneIsWhole) {
  const auto watch = writer();
  for (int step = 1; step <= 6; ++step) watch->send(checkpoint(step, "checkpoint-1"));
  EXPECT_EQ(offered("p/run", true), (Paths{"checkpoint-6", "checkpoint-1", "checkpoint-5", "checkpoint-4"}));
  for (int step = 4; step <= 6; ++step) bucket.objects.erase(cat("p/run/checkpoint-", step, "/optimizer.pt"));
  EXPECT_EQ(offered("p/run", true).front(), "checkpoint-3");
}

TEST_F(IndexTest, ALogThatGrowsBesideManyFilesRewritesNoneOfThem) {
  const auto watch = writer();
  std::vector<Entry> many(300);
  for (std::size_t i = 0; i < many.size(); ++i) many[i].path = cat("run/", i, ".json");
  watch->send(many);
  const std::uint64_t before = bucket.bytes_written;
  for (int line = 1; line <= 20; ++line) watch->send({{.path = "run/train.log", .mtime_ns = line}});
  EXPECT_LT(bucket.bytes_written - before, before);
  EXPECT_EQ(parts().size(), 2U);
  EXPECT_EQ(writer()->manifest.records, watch->manifest.records);
}

TEST_F(IndexTest, TwoSendersLoseNoneOfEachOthersRecords) {
  writer()->send({{.path = "run/a"}});
  const auto first = writer();
  const auto second = writer();
  first->send({{.path = "run/b"}});
  second->send({{.path = "run/c"}});
  first->send(checkpoint(1));
  second->send(checkpoint(2));
  EXPECT_EQ(writer()->manifest.records.size(), 9U);
  EXPECT_EQ(writer()->index.fault(), "");
}

TEST_F(IndexTest, AFinishedWatchGivesUpItsClaimsInOneWrite) {
  const auto watch = writer();
  for (int step = 1; step <= 3; ++step) watch->send(checkpoint(step));
  EXPECT_TRUE(writer()->manifest.find("run/checkpoint-1/optimizer.pt")->watched);
  const std::uint64_t before = bucket.writes;
  watch->manifest.phase = WatchPhase::last_round;
  watch->save();
  EXPECT_EQ(bucket.writes, before + 1);
  writer()->save();
  EXPECT_FALSE(writer()->manifest.find("run/checkpoint-1/optimizer.pt")->watched);
}

TEST_F(IndexTest, AnyPartButTheNewestIsMissedIfItGoes) {
  const auto watch = writer();
  watch->send({{.path = "run/a"}});
  for (int step = 1; step <= 3; ++step) watch->send(checkpoint(step));
  Paths names = parts();
  names.pop_back();
  for (const std::string& name : names) {
    auto taken = bucket.objects.extract(name);
    EXPECT_NE(writer()->index.fault(), "") << name;
    bucket.objects.insert(std::move(taken));
  }
  bucket.objects.erase(names[1]);
  writer()->save();
  EXPECT_EQ(writer()->index.fault(), "");
}

TEST_F(IndexTest, ADeathAtAnyWriteOfAnUploadNeverPassesForAWholeCheckpoint) {
  for (std::uint64_t writes = 0;; ++writes) {
    bucket.objects.clear();
    bucket.dies_at = bucket.writes + writes;
    try {
      writer()->send(checkpoint(1, "", 32 * kMiB));
      ASSERT_GE(writes, 6U);
      return;
    } catch (const Error&) {
      const Paths found = offered("p");
      const bool is_whole = bucket.objects.contains("p/run/checkpoint-1/optimizer.pt") &&
                            bucket.objects.lower_bound("p/.ptx/run.chunks/")->first.ends_with(".table");
      EXPECT_TRUE(found.empty() || found.back().starts_with('!') || is_whole) << writes;
    }
  }
}

TEST_F(IndexTest, ADeathAtAnyWriteOfAPruneLeavesWholeCheckpointsAndTheNextPruneFinishes) {
  for (std::uint64_t writes = 0;; ++writes) {
    bucket.objects.clear();
    const auto watch = writer();
    for (int step = 1; step <= 3; ++step) watch->send(checkpoint(step, "", 32 * kMiB));
    bucket.dies_at = bucket.writes + writes;
    bool finished = true;
    try {
      prune(1);
    } catch (const Error&) {
      finished = false;
    }
    bucket.dies_at.reset();
    const Paths found = offered();
    EXPECT_EQ(found.at(0), "checkpoint-3");
    EXPECT_TRUE(std::none_of(found.begin(), found.end(), [](const std::string& path) { return path.starts_with('!'); }))
        << writes;
    prune(1);
    EXPECT_EQ(offered(), Paths{"checkpoint-3"});
    EXPECT_EQ(bucket.objects.lower_bound("p/run/")->first, "p/run/checkpoint-3/model.safetensors");
    EXPECT_EQ(writer()->index.manifest().phase, WatchPhase::watching);
    if (!finished) continue;
    EXPECT_GE(writes, 12U);
    EXPECT_EQ(bucket.objects.size(), 7U);  // The head, a part for each checkpoint, a table and two files.
    writer()->send(checkpoint(1));
    EXPECT_EQ(offered(), (Paths{"checkpoint-3", "checkpoint-1"}));
    return;
  }
}

}  // namespace
}  // namespace ptx::store
