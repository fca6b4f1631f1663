// The real sender, pruner and reader over a store in memory.
#include <gtest/gtest.h>

#include <filesystem>

#include "common/crypto/primitives.hpp"
#include "receiver/sources/store_catalog.hpp"
#include "receiver/sources/stored_files.hpp"
#include "sender/source/fixed_source.hpp"
#include "sender/store/prune.hpp"
#include "sender/store/remove.hpp"
#include "sender/store/send_to_store.hpp"
#include "tests/unit/checkpoint/samples.hpp"
#include "tests/unit/support/fake_clock.hpp"
#include "tests/unit/support/files.hpp"
#include "tests/unit/support/memory_store.hpp"

namespace ptx::store {
namespace {

using Paths = std::vector<std::string>;
using test::Tree;

Tree checkpoint(int step, std::string_view version = "a", std::string_view best = "") {
  const std::string folder = cat("run/checkpoint-", step, '/');
  const std::string named = best.empty() ? "" : cat(R"(,"best_model_checkpoint":"run/)", best, '"');
  return {{folder + "model.safetensors", test::safetensors_of({{"w", cat(version, step)}})},
          {folder + "optimizer.pt", test::zip(cat(version, step))},
          {folder + "trainer_state.json", cat(R"({"global_step":)", step, R"(,"v":")", version, '"', named, '}')}};
}

Tree checkpoints(int first, int last, std::string_view version = "a", std::string_view best = "") {
  Tree all;
  for (int step = first; step <= last; ++step) all.merge(checkpoint(step, version, best));
  return all;
}

class Commits : public testing::Test {
 protected:
  /// Sends `run` from a machine that has only these files.
  Result send(const Tree& files, std::uint8_t seat = 1) {
    const test::TemporaryFolder machine;
    test::write_tree(machine.path(), files);
    for (const auto& [path, content] : files) std::filesystem::last_write_time(machine / path, long_ago);
    sender::FixedSource source(sender::resolve_roots({machine / "run"}), crypto::random<RunId>(), options.chunk_size,
                               session);
    test::MemoryStore store(bucket, "p", session);
    return sender::send_to_store(source, store, options, {seat});
  }

  Paths prune(unsigned keep_last) {
    test::MemoryStore store(bucket, "p/run", session);
    Paths gone;
    for (const Checkpoint& save :
         sender::prune_store(store, keep_last, {crypto::random<Tag>(), crypto::random<RunId>()}))
      gone.push_back(save.path);
    return gone;
  }

  /// Prunes nothing but leftovers, once all that is there has grown so old.
  void clear_up_after(std::chrono::nanoseconds time) {
    for (auto& [name, object] : bucket.objects) object.first.updated_ns = 1;
    bucket.time_ns = 1 + time.count();
    prune(1000);
  }

  void remove(const std::string& scope) {
    test::MemoryStore store(bucket, scope, session);
    receiver::StoredFiles there(store, true);
    sender::FileNames shown;
    for (const receiver::Catalog::Storage& place : there.catalog().places) {
      if (place.recorded != nullptr) shown.insert(sender::name_of(*there.commit_of(place), *place.recorded));
    }
    try {
      sender::remove_from_store(store, shown, {crypto::random<Tag>(), crypto::random<RunId>()});
    } catch (const NotFound&) {
      EXPECT_TRUE(shown.empty());
    }
  }

  /// Has `work` die at each of its writes in turn, in a store that holds `before`.
  void expect_deaths_to_leave_whole_saves(const Tree& before, const Tree& after, const std::function<void()>& work) {
    for (std::uint64_t writes = 0;; ++writes) {
      SCOPED_TRACE(writes);
      bucket.objects.clear();
      send(before);
      const bool has_finished = survives(writes, work);
      Tree found = offered();
      found.erase("run/train.log");
      Tree saves = before;
      saves.erase("run/train.log");
      EXPECT_TRUE(found == saves || found == after);
      EXPECT_EQ(problems, Paths());
      if (!has_finished) work();
      EXPECT_EQ(offered(), after);
      EXPECT_EQ(plain(), after);
      if (has_finished) return;
    }
  }

  /// The files that a receiver is offered. Whatever it is told is wrong goes into `problems`.
  Tree offered(const std::string& scope = "p/run", bool newest_only = false) {
    test::MemoryStore store(bucket, scope, session);
    Survey survey(store, {.newest_only = newest_only});
    survey.take();
    const receiver::Catalog catalog =
        receiver::make_catalog(store.location(), survey.holdings(), receiver::OnWatch::look_once, options);
    Tree found;
    problems.clear();
    for (std::size_t i = 0; i < catalog.entries.size(); ++i) {
      const Object* object = catalog.places[i].object;
      if (object != nullptr) found[catalog.entries[i].path] = text_of(bucket.objects.at(object->name).second);
      if (catalog.entries[i].kind == EntryKind::skipped) problems.push_back(catalog.entries[i].path);
    }
    for (const SourceProblem& problem : catalog.problems) problems.emplace_back(code_name(problem.problem.code));
    return found;
  }

  /// What other tools see.
  [[nodiscard]] Tree plain() const {
    Tree found;
    for (const auto& [name, object] : bucket.objects) {
      if (name.starts_with("p/run/")) found[name.substr(2)] = text_of(object.second);
    }
    return found;
  }

  /// Returns whether `work` got through with so many writes.
  bool survives(std::uint64_t writes, const std::function<void()>& work) {
    const std::uint64_t limit = bucket.writes + writes;
    bucket.dies_at = limit;
    try {
      work();
    } catch (const Error&) {
      EXPECT_EQ(bucket.writes, limit);
    }
    bucket.dies_at.reset();
    return bucket.writes < limit;
  }

  const std::filesystem::file_time_type long_ago = std::filesystem::file_time_type::clock::now() - 1h;
  SendOptions options{{.streams = 1}};
  test::FakeClock clock;
  Session session{options, clock};
  test::MemoryStore::Bucket bucket;
  Paths problems;
};

TEST_F(Commits, ALateCheckpointCostsWhatAnEarlyOneDidAndIsReadAlone) {
  std::vector<std::uint64_t> costs;
  for (int step = 100; step < 130; ++step) {
    const std::uint64_t before = bucket.bytes_written;
    send(checkpoint(step));
    costs.push_back(bucket.bytes_written - before);
  }
  EXPECT_LE(costs.back(), 2 * costs.at(2));
  bucket.bytes_read = 0;
  EXPECT_EQ(offered("p/run/checkpoint-110").size(), 3U);
  EXPECT_LT(bucket.bytes_read, costs.at(2));
}

TEST_F(Commits, TheNewestAreReadAloneAndMoreOnlyIfNoneIsWhole) {
  send(checkpoints(1, 6));
  EXPECT_EQ(offered("p/run", true), checkpoints(4, 6));
  for (int step = 4; step <= 6; ++step) bucket.objects.erase(cat("p/run/checkpoint-", step, "/optimizer.pt"));
  EXPECT_TRUE(offered("p/run", true).contains("run/checkpoint-3/optimizer.pt"));
}

TEST_F(Commits, ALogThatGrowsBesideManyFilesRewritesNoneOfThem) {
  Tree many;
  for (int i = 0; i < 300; ++i) many[cat("run/", i, ".json")] = "{}";
  send(many);
  options.overwrite = true;
  send({{"run/train.log", "0"}});
  const std::uint64_t before = bucket.bytes_written;
  send({{"run/train.log", "01"}});
  EXPECT_LT(bucket.bytes_written - before, 5000U);
  many["run/train.log"] = "01";
  EXPECT_EQ(offered(), many);
  EXPECT_EQ(plain(), many);
}

TEST_F(Commits, ADeathAtAnyWriteOfAFirstUploadLeavesItWholeOrNamedAndAnotherMachineGoesOn) {
  for (std::uint64_t writes = 0;; ++writes) {
    SCOPED_TRACE(writes);
    bucket.objects.clear();
    if (survives(writes, [&] { send(checkpoint(1)); })) return;
    const Tree found = offered();
    EXPECT_TRUE(found == checkpoint(1) || (found.empty() && (plain().empty() || !problems.empty())));
    if (!found.empty()) continue;
    EXPECT_TRUE(send(checkpoint(1, "b"), 2).problems.empty());
    EXPECT_EQ(offered(), checkpoint(1, "b"));
    EXPECT_EQ(problems, Paths());
  }
}

TEST_F(Commits, ADeathAtAnyWriteOfAReplacementLeavesTheOldSaveOrTheNewOne) {
  options.overwrite = true;
  const Tree old = checkpoint(1);
  const Tree fresh = checkpoint(1, "b");
  for (std::uint64_t writes = 0;; ++writes) {
    SCOPED_TRACE(writes);
    bucket.objects.clear();
    send(old);
    const std::size_t objects = bucket.objects.size();
    const bool has_finished = survives(writes, [&] { send(fresh); });
    EXPECT_TRUE(offered() == fresh || (offered() == old && !has_finished));
    EXPECT_TRUE(plain() == old || plain() == fresh || !plain().contains("run/checkpoint-1/trainer_state.json"));
    if (has_finished) {
      EXPECT_EQ(bucket.objects.size(), objects);
      return;
    }
    send(fresh);
    EXPECT_EQ(offered(), fresh);
    EXPECT_EQ(problems, Paths());
    EXPECT_EQ(plain(), fresh);
  }
}

TEST_F(Commits, ADeathAtAnyWriteOfAPruneLeavesWholeCheckpointsAndTheNextPruneFinishes) {
  send(checkpoint(3));
  const std::size_t objects = bucket.objects.size();
  for (std::uint64_t writes = 0;; ++writes) {
    SCOPED_TRACE(writes);
    bucket.objects.clear();
    send(checkpoints(1, 3));
    const bool has_finished = survives(writes, [&] { prune(1); });
    EXPECT_TRUE(offered() == checkpoints(1, 3) || offered() == checkpoint(3));
    EXPECT_EQ(problems, Paths());
    prune(1);
    EXPECT_EQ(offered(), checkpoint(3));
    EXPECT_EQ(plain(), checkpoint(3));
    if (!has_finished) continue;
    EXPECT_EQ(bucket.objects.size(), objects);
    return;
  }
}

TEST_F(Commits, ADeathAtAnyWriteOfARemovalLeavesWholeCheckpointsAndTheNextOneFinishes) {
  expect_deaths_to_leave_whole_saves(checkpoints(1, 2), checkpoint(2), [&] { remove("p/run/checkpoint-1"); });
  Tree run = checkpoints(1, 2);
  run["run/train.log"] = "1";
  expect_deaths_to_leave_whole_saves(run, {}, [&] { remove("p/run"); });
}

TEST_F(Commits, ADeathAtAnyWriteOfKeepingOnlyTheBestLeavesTheBest) {
  expect_deaths_to_leave_whole_saves(checkpoints(1, 3, "a", "checkpoint-2"), checkpoint(2, "a", "checkpoint-2"),
                                     [&] { prune(0); });
}

TEST_F(Commits, PruningNeverReachesIntoAnotherExperiment) {
  send(checkpoints(8, 9));
  send(checkpoints(1, 3, "b"), 2);
  prune(1);
  Tree kept = checkpoint(9);
  kept.merge(checkpoint(3, "b"));
  EXPECT_EQ(offered(), kept);
  options.latest = true;
  EXPECT_EQ(offered(), checkpoint(3, "b"));
}

TEST_F(Commits, AnExperimentIsANewOneEvenIfItsMachineIsTheSameAndItsStepsAreHigher) {
  send(checkpoints(1, 2));
  send(checkpoints(5, 6, "b"));
  EXPECT_EQ(prune(1), Paths({"run/checkpoint-5", "run/checkpoint-1"}));
}

TEST_F(Commits, PruningCallsAReplacedSaveWhatAReaderCallsIt) {
  send(checkpoints(1, 2));
  Tree other = checkpoint(1, "b");
  other.merge(checkpoint(3, "b"));
  other.erase("run/checkpoint-1/optimizer.pt");
  options.overwrite = true;
  options.exclude = {"*.tmp"};  // So that the save with more files is kept.
  send(other, 2);
  options.exclude.clear();
  const Tree before = offered();
  const Paths gone = prune(1);
  ASSERT_EQ(gone.size(), 2U);
  EXPECT_NE(gone.front(), gone.back());
  for (const std::string& path : gone) EXPECT_TRUE(before.contains(path + "/model.safetensors")) << path;
}

TEST_F(Commits, ARunThatIsResumedWithAnotherChunkSizeIsPrunedAsOne) {
  Tree files = checkpoint(1);
  files["run/checkpoint-1/optimizer.pt"] = test::zip(test::noise(300 * kKiB, 1));
  send(files);
  options.chunk_size = 64 * kKiB;
  files.merge(checkpoint(2));
  send(files, 2);
  EXPECT_EQ(prune(1), Paths{"run/checkpoint-1"});
}

TEST_F(Commits, WhatLandsLateNeverJoinsAnotherSaveAndElsewhereCountsAsAnotherToolsFile) {
  Tree fresh = checkpoint(1, "b");
  fresh.erase("run/checkpoint-1/optimizer.pt");
  for (const bool is_saved_again : {false, true}) {
    bucket.objects.clear();
    for (std::uint64_t writes = 0; !plain().contains("run/checkpoint-1/optimizer.pt"); ++writes) {
      bucket.objects.clear();
      survives(writes, [&] { send(checkpoint(1)); });
    }
    auto stalled = bucket.objects.extract("p/run/checkpoint-1/optimizer.pt");
    const Tree late{{stalled.key().substr(2), std::string(text_of(stalled.mapped().second))}};
    if (is_saved_again) send(fresh, 2);
    clear_up_after(25h);
    bucket.objects.insert(std::move(stalled));
    clear_up_after(31 * 24h);
    EXPECT_EQ(offered(), is_saved_again ? fresh : late);
  }
}

TEST_F(Commits, NoMarkerIsCopiedBesideAFileOfAnotherSave) {
  send(checkpoint(1));
  // Without these, the old save cannot be moved out of the way.
  bucket.objects.erase("p/run/checkpoint-1/model.safetensors");
  bucket.objects.erase("p/run/checkpoint-1/trainer_state.json");
  const Tree left = plain();
  Tree fresh = checkpoint(1, "b");
  fresh.erase("run/checkpoint-1/optimizer.pt");
  options.overwrite = true;
  options.exclude = {"*.tmp"};
  EXPECT_TRUE(send(fresh, 2).problems.empty());
  EXPECT_EQ(plain(), left);
}

TEST_F(Commits, ACopyThatLandsOnceItsSaveIsRemovedIsNeverOfferedAndIsFreed) {
  send(checkpoints(1, 2));
  options.overwrite = true;
  bucket.interludes["p/run/checkpoint-1/model.safetensors"] = [&] { remove("p/run/checkpoint-1"); };
  send(checkpoint(1, "b"));
  ASSERT_NE(plain(), checkpoint(2));
  EXPECT_EQ(offered(), checkpoint(2));
  clear_up_after(31 * 24h);
  EXPECT_EQ(plain(), checkpoint(2));
}

TEST_F(Commits, ARunThatIsResumedElsewhereIsPrunedAsOne) {
  send(checkpoints(1, 2));
  send(checkpoints(2, 3), 2);
  prune(1);
  EXPECT_EQ(offered(), checkpoint(3));
}

TEST(Tips, ABranchWithNoCountedSaveStillEndsTheLineThatItGoesOnFrom) {
  const auto save = [](std::uint8_t branch, Save::Kind kind, std::vector<Ancestor> ancestors) {
    Known commit;
    commit.label.sequence = commit.branch.front() = branch;
    commit.row = SharedSave(Save{.kind = kind});
    commit.ancestors = std::move(ancestors);
    return commit;
  };
  const Known counted = save(1, Save::Kind::counted, {});
  const Known rolling = save(2, Save::Kind::rolling, {{counted.branch, 1}});
  const Known other = save(3, Save::Kind::counted, {});
  EXPECT_EQ(find_tips(std::array{&counted, &rolling, &other}), std::vector({&other, &rolling}));
}

}  // namespace
}  // namespace ptx::store
