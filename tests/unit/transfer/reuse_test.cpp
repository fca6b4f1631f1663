// What a receiver finds on its own disk, and so does not fetch.
#include "tests/unit/transfer/fixture.hpp"

namespace ptx::test {
namespace {

constexpr std::size_t kChunks = 16;
constexpr std::size_t kSize = kChunks * kChunk;

class Reuse : public Transfer {
 protected:
  /// Runs a whole transfer, and returns how many chunks it asked for.
  std::size_t transfer(Compression compression = Compression::always) {
    SendOptions send_options;
    send_options.compression = compression;
    MemorySender sender({run}, send_options);
    result = receive_over(sender.transport, options);
    return chunks_requested(sender.transport);
  }

  const std::string weights = noise(kSize, 1);
  Result result;
};

TEST_F(Reuse, IdenticalChunksCrossOnce) {
  const std::string frozen = weights.substr(0, 12 * kChunk);
  write_tree(run, {{"a", weights},
                   {"copy", weights},
                   {"tuned", noise(4 * kChunk, 2) + frozen},
                   {"zeros", std::string(kSize, '\0')}});
  EXPECT_EQ(transfer(), kChunks + 4 + 1);
  EXPECT_TRUE(arrived(result));
  EXPECT_EQ(result.bytes_reused, result.bytes - (kChunks + 4 + 1) * kChunk);
}

TEST_F(Reuse, SecondRunFetchesOnlyWhatIsNew) {
  write_tree(run, {{"a", weights}});
  transfer();
  EXPECT_EQ(transfer(), 0U);
  write_tree(run, {{"b", noise(kChunk, 2)}});
  EXPECT_EQ(transfer(), 1U);
  EXPECT_TRUE(arrived(result));
}

TEST_F(Reuse, ChunksComeFromAFileThatTheSourceNoLongerHas) {
  write_file(out + "/run/checkpoint-1/model", weights);
  write_file(run + "/checkpoint-2/model", std::string(weights).replace(5 * kChunk, 3, "new"));
  EXPECT_EQ(transfer(), 1U);
  EXPECT_TRUE(read_file(out + "/run/checkpoint-2/model") == read_file(run + "/checkpoint-2/model"));
}

TEST_F(Reuse, FoldersThatTheTransferDoesNotNameAreNotSearched) {
  write_file(out + "/private/model", weights);
  write_file(run + "/model", weights);
  EXPECT_EQ(transfer(), kChunks);
}

TEST_F(Reuse, CutOffFileIsCompletedFromAnyLength) {
  write_file(run + "/a", weights);
  for (const std::size_t length : {std::size_t{0}, std::size_t{1}, kChunk - 1, kChunk, kChunk + 1, kSize - 1}) {
    write_file(out + "/run/a", weights.substr(0, length));
    EXPECT_EQ(transfer(), kChunks - length / kChunk) << length;
    EXPECT_TRUE(arrived(result)) << length;
  }
}

TEST_F(Reuse, ShorterFileThatIsNoPrefixIsLeftAlone) {
  write_file(run + "/a", weights);
  for (const std::size_t wrong_at : {std::size_t{0}, 2 * kChunk - 1, 2 * kChunk, 2 * kChunk + 9}) {
    std::string other = weights.substr(0, 2 * kChunk + 10);
    other[wrong_at] = static_cast<char>(~other[wrong_at]);
    write_file(out + "/run/a", other);
    EXPECT_LE(transfer(), 1U);
    EXPECT_EQ(result.problems.at(0).status, FileStatus::different);
    EXPECT_TRUE(read_tree(out) == Tree({{"run/", ""}, {"run/a", other}})) << wrong_at;
  }
}

TEST_F(Reuse, OverwriteFetchesOnlyTheChunksThatDiffer) {
  write_file(run + "/a", weights);
  write_file(out + "/run/a", std::string(weights).replace(kChunk - 1, 2, "no") + "and a tail");
  options.overwrite = true;
  EXPECT_EQ(transfer(), 2U);
  EXPECT_TRUE(arrived(result));
}

TEST_F(Reuse, LaterCheckpointsCrossAsDifferences) {
  write_tree(run, {{"checkpoint-1/model", weights}, {"checkpoint-2/model", trained(weights, 2)}});
  EXPECT_EQ(transfer(), 2 * kChunks);
  EXPECT_TRUE(arrived(result));
  EXPECT_LT(result.bytes_moved, kSize * 5 / 4);

  write_file(run + "/checkpoint-3/model", trained(trained(weights, 2), 3) + "longer");
  EXPECT_EQ(transfer(), kChunks + 1);
  EXPECT_TRUE(arrived(result));
  EXPECT_LT(result.bytes_moved, kSize / 4);
}

TEST_F(Reuse, CompressionOffSendsNoDifferences) {
  write_tree(run, {{"checkpoint-1/model", weights}, {"checkpoint-2/model", trained(weights, 2)}});
  transfer(Compression::never);
  EXPECT_TRUE(arrived(result));
  EXPECT_GT(result.bytes_moved, 2 * kSize);
}

TEST_F(Reuse, BaseThatDiffersAtTheReceiverFallsBackToPlainData) {
  write_tree(run, {{"checkpoint-1/model", weights}, {"checkpoint-2/model", trained(weights, 2)}});
  MemorySender sender({run});
  write_file(out + "/run/checkpoint-1/model", weights);
  bool spoiled = false;
  sender.transport.tamper = [&](Exchange& exchange) {
    const auto* data = exchange.asks<wire::GetData>();
    if (data == nullptr || data->bases.empty() || std::exchange(spoiled, true)) return;
    write_file(out + "/run/checkpoint-1/model", noise(kSize, 9));
  };
  result = receive_over(sender.transport, options);
  EXPECT_TRUE(spoiled);
  EXPECT_TRUE(read_file(out + "/run/checkpoint-2/model") == trained(weights, 2));
  EXPECT_EQ(result.bytes_repaired, 0U) << "the link damaged nothing";
}

TEST_F(Reuse, BaseThatIsInTheWayDoesNotHoldUpItsSuccessor) {
  write_tree(run, {{"checkpoint-1/model", weights}, {"checkpoint-2/model", trained(weights, 2)}});
  write_file(out + "/run/checkpoint-1/model", noise(kSize, 9));
  transfer();
  ASSERT_EQ(result.problems.size(), 1U);
  EXPECT_EQ(result.problems[0].path, "run/checkpoint-1/model");
  EXPECT_TRUE(read_file(out + "/run/checkpoint-2/model") == trained(weights, 2));
}

/// Offers a snapshot as the last round of a watch, with run/checkpoint-1 as a checkpoint.
class EndedWatch final : public sender::SnapshotSource {
 public:
  explicit EndedWatch(const sender::Snapshot& scanned) {
    std::vector<Entry> entries(scanned.listing.entries().begin(), scanned.listing.entries().end());
    for (Entry& entry : entries) {
      if (entry.path == "run/checkpoint-1") entry.kind = EntryKind::checkpoint;
    }
    const ListingHeader header{.chunk_size = kChunk, .phase = WatchPhase::last_round};
    snapshot_ = std::make_shared<const sender::Snapshot>(sender::Snapshot{Listing(header, entries), scanned.files});
  }

  std::shared_ptr<const sender::Snapshot> latest(const Stop& /*stop*/) override { return snapshot_; }
  bool disowns(const sender::Snapshot& /*snapshot*/, const Receipt& /*receipt*/, const Stop& /*stop*/) override {
    return false;
  }
  void will_send(const sender::Snapshot& /*snapshot*/, EntryIndex /*entry*/) override {}
  void acknowledge(const sender::Snapshot& /*snapshot*/, const Receipt& /*receipt*/) override {}

 private:
  std::shared_ptr<const sender::Snapshot> snapshot_;
};

TEST_F(Reuse, ResumesFromThePartialFolderOfTheFirstRelease) {
  write_tree(out + "/.ptx-partial", read_tree(golden("partial")));
  write_tree(out + "/run", {{"state.json", "old state"}, {"latest", "-> checkpoint-0"}});
  write_tree(run, {{"checkpoint-1/sub/model.pt", "staged whole\n"},
                   {"latest", "-> checkpoint-1"},
                   {"optimizer.pt", lettered(3 * kChunk, 'a')},
                   {"state.json", "new state"}});
  MemorySender scanner({run});
  EndedWatch source(*scanner.source.latest(Stop()));
  sender::Responder responder(source, Compression::never, scanner.session);
  MemoryTransport transport(answering_with(responder));

  EXPECT_TRUE(receive_over(transport, options).problems.empty()) << "the ledger lets the state and the link make way";
  Tree copy = read_tree(out + "/run");
  const auto kept = copy.extract(copy.upper_bound("state.json"));
  EXPECT_TRUE(kept.key().starts_with("state.json.replaced-") && kept.mapped() == "old state") << "it is another run's";
  EXPECT_EQ(copy, read_tree(run));
  EXPECT_EQ(chunks_requested(transport), 2U) << "the state, and the optimizer's last chunk";
}

}  // namespace
}  // namespace ptx::test
