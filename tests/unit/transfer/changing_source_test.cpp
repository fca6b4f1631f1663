// Files that change, grow and vanish while they are sent.
#include <filesystem>

#include "common/base/text.hpp"
#include "sender/source/chunk_reader.hpp"
#include "tests/unit/transfer/fixture.hpp"

namespace ptx::test {
namespace {

namespace disk = std::filesystem;

/// Also moves the time on, which a write within one tick of the kernel's clock would not.
void rewrite(const std::string& path, std::string_view content) {
  const disk::file_time_type before = disk::last_write_time(path);
  write_file(path, content);
  disk::last_write_time(path, before + 1s);
}

void age(const std::string& path) { disk::last_write_time(path, disk::last_write_time(path) - 1h); }

class Reading : public Transfer {
 protected:
  std::shared_ptr<sender::SourceFile> list(const std::string& name) {
    write_file(folder / name, original);
    return std::make_shared<sender::SourceFile>(folder / name, fs::status_of(folder / name).value());
  }

  testing::AssertionResult is_refused(const std::shared_ptr<sender::SourceFile>& file, std::uint32_t chunk,
                                      std::string_view words = "kept changing") {
    return fails_with(ErrorKind::storage, words, [&] { reader.read(file, chunk); });
  }

  const std::string original = lettered(2 * kChunk + 10, 'a');
  FakeClock clock;
  Stop stop;
  sender::ChunkReader reader{clock, stop, kChunk};
};

TEST_F(Reading, LearnsNoHashFromAFileThatHasMoved) {
  const auto file = list("model.pt");
  rewrite(file->disk_path(), original);
  EXPECT_TRUE(is_refused(file, 0));
  EXPECT_FALSE(file->known_hash(0));
}

TEST_F(Reading, ServesAKnownChunkOnlyWhileItIsTheSame) {
  const auto file = list("model.pt");
  reader.hash(file, 0);
  reader.hash(file, 1);
  rewrite(file->disk_path(), std::string(original).replace(kChunk, 1, "!"));
  EXPECT_EQ(text_of(reader.read(file, 0)), original.substr(0, kChunk));
  EXPECT_TRUE(is_refused(file, 1));
  EXPECT_TRUE(is_refused(file, 0)) << "the file remembers its trouble";
}

TEST_F(Reading, NoticesARewriteThatKeepsSizeAndTime) {
  const auto file = list("model.pt");
  reader.hash(file, 0);
  const disk::file_time_type time = disk::last_write_time(file->disk_path());
  write_file(file->disk_path(), lettered(original.size(), 'A'));
  disk::last_write_time(file->disk_path(), time);
  EXPECT_TRUE(is_refused(file, 0));
}

TEST_F(Reading, OnlyALogMayGrow) {
  const auto log = list("train.log");
  const auto model = list("model.pt");
  for (const auto& file : {log, model}) {
    reader.hash_log(file);
    rewrite(file->disk_path(), original + "more");
  }
  EXPECT_EQ(text_of(reader.read(log, 2)), original.substr(2 * kChunk));
  EXPECT_TRUE(is_refused(model, 2));
}

TEST_F(Reading, NamesAFileThatShrankOrVanished) {
  const auto shrunk = list("train.log");
  const auto vanished = list("model.pt");
  rewrite(shrunk->disk_path(), "short");
  disk::remove(vanished->disk_path());
  EXPECT_TRUE(is_refused(shrunk, 1));
  EXPECT_TRUE(is_refused(vanished, 0, "deleted or renamed"));
  EXPECT_EQ(clock.elapsed(), 0s) << "neither is worth a retry";
}

class ChangingSource : public Transfer {
 protected:
  ChangingSource() {
    write_tree(run, {{"checkpoint/model.pt", version(0)}, {"config.json", "{}"}, {"train.log", "step 1\n"}});
    options.streams = 1;
  }

  static std::string version(std::uint64_t number) { return noise(8 * kChunk, number); }

  /// Runs a transfer, calling `act` once each frame of type `Frame` has been made, with how many came before.
  template <typename Frame>
  Result receive_while(MemorySender& sender, const std::function<void(unsigned)>& act) {
    std::mutex mutex;
    unsigned seen = 0;
    MemoryTransport transport([&](const wire::Request& request, sender::Outlet& outlet, const Stop& stop) {
      const std::lock_guard lock(mutex);
      EditingOutlet acting([&](const wire::Frame& frame) {
        outlet.send(frame);
        if (std::holds_alternative<Frame>(frame)) act(seen++);
      });
      answering_with(sender.responder)(request, acting, stop);
    });
    return receive_over(transport, options);
  }

  /// Runs a transfer, calling `act` as each confirmation reaches the sender, with how many came before.
  Result receive_while_confirming(MemorySender& sender, const std::function<void(unsigned)>& act) {
    unsigned seen = 0;
    MemoryTransport transport([&](const wire::Request& request, sender::Outlet& outlet, const Stop& stop) {
      if (std::holds_alternative<wire::Done>(request.body)) act(seen++);
      answering_with(sender.responder)(request, outlet, stop);
    });
    return receive_over(transport, options);
  }

  void expect_both_ends_name(const std::string& path, const Result& result, const MemorySender& sender) const {
    for (const Result& end : {result, sender.responder.result().value()}) {
      ASSERT_EQ(end.problems.size(), 1U);
      EXPECT_EQ(end.problems[0].path, path);
      EXPECT_EQ(end.problems[0].status, FileStatus::undelivered);
    }
    EXPECT_FALSE(disk::exists(out + '/' + path));
    EXPECT_EQ(read_file(out + "/run/config.json"), "{}");
  }

  const std::string model = run + "/checkpoint/model.pt";
  const std::string log = run + "/train.log";
};

TEST_F(ChangingSource, RewrittenAfterAnyChunkArrivesAsOneVersion) {
  for (unsigned chunk = 0; chunk < 8; ++chunk) {
    options.directory = folder / cat("out", chunk);
    rewrite(model, version(0));
    MemorySender sender({run});
    const Result result = receive_while<wire::Chunk>(sender, [&](unsigned seen) {
      if (seen == chunk) rewrite(model, version(1));
    });
    EXPECT_TRUE(result.problems.empty());
    EXPECT_TRUE(read_file(options.directory + "/run/checkpoint/model.pt") == version(1)) << chunk;
    EXPECT_TRUE(sender.responder.result().value().problems.empty());
  }
}

TEST_F(ChangingSource, LongFinishedAndThenRewrittenArrivesAsItWas) {
  age(model);
  MemorySender sender({run});
  EXPECT_TRUE(receive_while_confirming(sender, [&](unsigned) { write_file(model, version(1)); }).problems.empty());
  EXPECT_TRUE(read_file(out + "/run/checkpoint/model.pt") == version(0));
}

TEST_F(ChangingSource, ListedWhileItsWriterPausedArrivesFinished) {
  const std::string halfway = version(1).substr(0, 4 * kChunk);
  for (const std::string& unfinished : {std::string(), halfway, halfway + version(0).substr(4 * kChunk)}) {
    options.directory = folder / cat("out", unfinished.size());
    rewrite(model, unfinished);
    MemorySender sender({run});
    EXPECT_TRUE(arrived(receive_while_confirming(sender, [&](unsigned seen) {
      if (seen == 0) rewrite(model, version(1));
    })));
    EXPECT_TRUE(sender.responder.result().value().problems.empty());
  }
}

TEST_F(ChangingSource, WrittenToAfterEveryArrivalIsNamed) {
  MemorySender sender({run});
  const Result result = receive_while_confirming(sender, [&](unsigned seen) { rewrite(model, version(seen + 1)); });
  for (const Result& end : {result, sender.responder.result().value()}) {
    ASSERT_EQ(end.problems.size(), 1U);
    EXPECT_EQ(end.problems[0].path, "run/checkpoint/model.pt");
  }
}

TEST_F(ChangingSource, FolderListedHalfFullArrivesWholeWithoutTheNextOne) {
  for (const std::string& path : {run, run + "/config.json"}) age(path);
  MemorySender sender({run});
  const Result result = receive_while_confirming(sender, [&](unsigned seen) {
    if (seen != 0) return;
    write_tree(run, {{"checkpoint/optimizer.pt", "o"}, {"checkpoint/shards/0.pt", "s"}, {"next/model.pt", "n"}});
    disk::last_write_time(run + "/checkpoint", disk::last_write_time(run + "/checkpoint") + 1s);
  });
  EXPECT_TRUE(result.problems.empty());
  EXPECT_EQ(read_tree(out + "/run/checkpoint"), read_tree(run + "/checkpoint"));
  EXPECT_FALSE(disk::exists(out + "/run/next"));
}

TEST_F(ChangingSource, SaveWithoutItsMarkerGetsTenSecondsToGoOn) {
  for (const auto& [pause, finishes] : {std::pair(9s, true), std::pair(12s, false)}) {
    disk::remove_all(run);
    options.directory = folder / cat("out", pause.count());
    write_tree(run, {{"checkpoint-1/model.pt", "m"}, {"checkpoint-1/trainer_state.json", "{}"}});
    write_tree(run, {{"checkpoint-2/model.pt", "n"}});
    MemorySender sender({run});
    const std::string marker = "/checkpoint-2/trainer_state.json";
    sender.clock.on_sleep = [&, due = pause] {
      if (sender.clock.elapsed() >= due && !disk::exists(run + marker)) write_file(run + marker, "{}");
    };
    EXPECT_TRUE(receive_over(sender.transport, options).problems.empty());
    EXPECT_EQ(disk::exists(options.directory + "/run" + marker), finishes) << pause.count();
  }
}

TEST_F(ChangingSource, FileThatTookLongToWriteBringsTheRestOfItsFolder) {
  age(run + "/checkpoint");
  MemorySender sender({run});
  EXPECT_TRUE(arrived(receive_while<wire::ListingHead>(sender, [&](unsigned seen) {
    if (seen != 0) return;
    rewrite(model, version(1));
    write_file(run + "/checkpoint/state.json", "{}");
  })));
}

TEST_F(ChangingSource, AnotherRoundLeavesAloneWhatHadArrivedFinished) {
  write_tree(run, {{"latest", "-> checkpoint"}});
  age(model);
  MemorySender sender({run});
  const Result result = receive_while_confirming(sender, [&](unsigned seen) {
    if (seen != 0) return;
    rewrite(run + "/config.json", "{ }");
    write_file(model, version(1));
    disk::remove(run + "/latest");
    write_tree(run, {{"latest", "-> checkpoint-2"}, {"checkpoint-2/model.pt", "n"}, {"epoch_2.pt", "n"}});
  });
  EXPECT_TRUE(result.problems.empty());
  const Tree expected{{"checkpoint/", ""},
                      {"checkpoint/model.pt", version(0)},
                      {"config.json", "{ }"},
                      {"latest", "-> checkpoint"},
                      {"train.log", "step 1\n"}};
  EXPECT_TRUE(read_tree(out + "/run") == expected);
}

TEST_F(ChangingSource, NeverQuietIsNamedThoughTheLastRoundIsRefused) {
  MemorySender sender({run});
  std::uint64_t versions = 0;
  sender.clock.on_sleep = [&] { rewrite(model, version(++versions)); };
  sender.clock.sleep(1s, Stop());
  const Result result = receive_while_confirming(sender, [&](unsigned seen) {
    if (seen == 0) disk::last_write_time(run, disk::last_write_time(run) + 1s);
  });
  expect_both_ends_name("run/checkpoint/model.pt", result, sender);
}

TEST_F(ChangingSource, DestinationInsideTheSourceDoesNotCopyItselfWithoutEnd) {
  options.directory = run + "/copy";
  MemorySender sender({run});
  unsigned confirmations = 0;
  EXPECT_TRUE(receive_while_confirming(sender, [&](unsigned) { ++confirmations; }).problems.empty());
  EXPECT_LE(confirmations, 4U);
}

TEST_F(ChangingSource, TemporaryThatOnlyAnEarlierReceiverSawIsNotMissed) {
  MemorySender sender({run});
  write_file(run + "/new.tmp", "new");
  sender.clock.advance(1h);
  receive_over(sender.transport, options, receiver::Mode::dry_run);
  disk::rename(run + "/new.tmp", run + "/new.pt");
  sender.clock.advance(1h);
  EXPECT_TRUE(arrived(receive_over(sender.transport, options)));
}

TEST_F(ChangingSource, FolderThatNeverStopsFillingIsNamed) {
  MemorySender sender({run});
  unsigned confirmations = 0;
  const Result result = receive_while_confirming(sender, [&](unsigned seen) {
    write_file(run + cat("/sample-", confirmations++), "new");
    disk::last_write_time(run, disk::last_write_time(run) + 1s * (seen + 1));
  });
  expect_both_ends_name("run/sample-15", result, sender);
}

TEST_F(ChangingSource, EachNewReceiverGetsWhatHasAppearedSince) {
  write_tree(run, {{"best", "-> config.json"}});
  MemorySender sender({run});
  disk::remove(run + "/best");
  write_tree(run, {{"best/model.pt", "b"}, {"checkpoint/optimizer.pt", "o"}, {"next/model.pt", "n"}});
  sender.clock.advance(1h);
  EXPECT_TRUE(arrived(receive_over(sender.transport, options)));

  write_file(run + "/later", "l");
  sender.clock.advance(1h);
  const Result verdict = receive_over(sender.transport, options, receiver::Mode::verify);
  ASSERT_EQ(verdict.problems.size(), 1U);
  EXPECT_EQ(verdict.problems[0].path, "run/later");
}

TEST_F(ChangingSource, RewrittenShorterLeavesNoTailOfTheOldVersion) {
  MemorySender sender({run});
  EXPECT_TRUE(arrived(receive_while<wire::Chunk>(sender, [&](unsigned seen) {
    if (seen == 5) rewrite(model, version(0).substr(0, 2 * kChunk + 1));
  })));
}

TEST_F(ChangingSource, ChangedBeforeTheReceiverCameArrivesAsItIsNow) {
  MemorySender sender({run});
  rewrite(model, version(1));
  rewrite(log, "step 1\nstep 2\n");
  sender.clock.advance(1h);
  EXPECT_TRUE(arrived(receive_over(sender.transport, options)));
  EXPECT_EQ(chunks_requested(sender.transport), 10U);
}

TEST_F(ChangingSource, RewrittenInEveryRoundArrivesPinnedAndIsNamed) {
  MemorySender sender({run});
  unsigned rounds = 0;
  const Result result = receive_while<wire::ListingHead>(sender, [&](unsigned) { rewrite(model, version(++rounds)); });
  ASSERT_EQ(result.problems.size(), 1U);
  EXPECT_EQ(result.problems[0].path, "run/checkpoint/model.pt");
  EXPECT_TRUE(read_file(out + "/run/checkpoint/model.pt") == version(3));
}

TEST_F(ChangingSource, NeverQuietIsNamed) {
  MemorySender sender({run});
  std::uint64_t versions = 0;
  sender.clock.on_sleep = [&] { rewrite(model, version(++versions)); };
  sender.clock.sleep(1s, Stop());
  expect_both_ends_name("run/checkpoint/model.pt", receive_over(sender.transport, options), sender);
}

TEST_F(ChangingSource, LogThatNeverStopsGrowingArrivesAsAPrefix) {
  MemorySender sender({run});
  const auto grow = [&] { rewrite(log, read_file(log) + "another step\n"); };
  sender.clock.on_sleep = grow;
  EXPECT_TRUE(receive_while<wire::ListingHead>(sender, [&](unsigned) { grow(); }).problems.empty());
  const std::string copy = read_file(out + "/run/train.log");
  EXPECT_TRUE(copy.starts_with("step 1\n"));
  EXPECT_TRUE(read_file(log).starts_with(copy + "another step\n"));
}

TEST_F(ChangingSource, FolderRenamedAfterTheListingIsNamedAndTheRestArrives) {
  MemorySender sender({run});
  const Result result = receive_while<wire::ListingHead>(sender, [&](unsigned seen) {
    if (seen == 0) disk::rename(run + "/checkpoint", folder / "elsewhere");
  });
  expect_both_ends_name("run/checkpoint/model.pt", result, sender);
}

TEST_F(ChangingSource, DeletedAndWrittenAgainArrives) {
  MemorySender sender({run});
  sender.clock.on_sleep = [&] {
    if (!disk::exists(model)) write_file(model, version(1));
  };
  EXPECT_TRUE(arrived(receive_while<wire::ListingHead>(sender, [&](unsigned seen) {
    if (seen == 0) disk::remove(model);
  })));
}

TEST_F(ChangingSource, SourceKeepsItsSnapshotUntilAListedFileChanges) {
  MemorySender sender({run});
  const auto first = sender.source.latest(Stop());
  write_file(run + "/unlisted", "new");
  sender.clock.advance(1h);
  EXPECT_EQ(sender.source.latest(Stop()), first);

  disk::remove(run + "/unlisted");
  rewrite(log, "step 2\n");
  const auto second = sender.source.latest(Stop());
  ASSERT_EQ(second->listing.size(), first->listing.size());
  for (const Entry& entry : second->listing.entries())
    EXPECT_EQ(entry.revision, entry.path == "run/train.log" ? 1U : 0U);
}

}  // namespace
}  // namespace ptx::test
