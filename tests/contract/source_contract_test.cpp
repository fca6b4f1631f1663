// What receiver/source.hpp promises, asked of every source. tests/e2e/test_contract.py starts the servers that the
// relay and the bucket need.
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <filesystem>
#include <map>

#include "common/base/environment.hpp"
#include "common/base/retry.hpp"
#include "common/base/text.hpp"
#include "common/base/thread_group.hpp"
#include "tests/contract/rig.hpp"
#include "tests/unit/support/files.hpp"

namespace ptx::contract {
namespace {

namespace stdfs = std::filesystem;

struct Collected final : receiver::Answers {
  void hashes(ChunkIndex first, std::span<const Hash> more) override {
    for (const Hash& hash : more) hash_by_chunk[first++] = hash;
  }
  void chunk(ChunkIndex chunk, ByteView bytes) override {
    if (fail) throw std::logic_error("the caller's own");
    bytes_by_chunk[chunk] = text_of(bytes);
  }
  void unavailable(EntryIndex entry, const Problem& /*problem*/, bool relist) override {
    relist_by_entry[entry] = relist;
  }

  bool fail = false;
  std::map<ChunkIndex, Hash> hash_by_chunk;
  std::map<ChunkIndex, std::string> bytes_by_chunk;
  std::map<EntryIndex, bool> relist_by_entry;
};

using MakeRig = std::unique_ptr<Rig> (*)(const std::string&, Session&);

class SourceContract : public testing::TestWithParam<MakeRig> {
 protected:
  void SetUp() override {
    stdfs::create_directories(scratch / "run/hollow");
    write("run/a.bin", 5 * Rig::kChunkSize + 17);
    write("run/b.bin", 2 * Rig::kChunkSize);
    write("run/c.bin", 1);
    write("run/empty", 0);
    stdfs::permissions(scratch / "run/b.bin", stdfs::perms(0750));
    stdfs::create_symlink("a.bin", scratch / "run/link");
    ASSERT_EQ(::mkfifo((scratch / "run/pipe").c_str(), 0600), 0);
    rig = GetParam()(scratch / "run", session);
    listing = list();
  }

  void write(const std::string& path, std::size_t size) {
    contents[path] = test::noise(size, size);
    test::write_file(scratch / path, contents[path]);
  }

  /// Each call to a source is a single attempt.
  void persist(const std::function<void()>& call) { ASSERT_TRUE(Retrier(session, session.stop()).persist(call, 30s)); }

  std::shared_ptr<const Listing> list() {
    std::shared_ptr<const Listing> found;
    persist([&] { found = rig->source().list(false); });
    if (!found) throw std::runtime_error("no listing came");
    return found;
  }

  Collected fetch(const Ranges& chunks) {
    Collected answers;
    const auto channel = rig->source().open_channel(session.stop());
    persist([&] { channel->request_data(chunks, {}, answers); });
    return answers;
  }

  [[nodiscard]] EntryIndex index_of(std::string_view path) const {
    for (EntryIndex entry = 0; entry < listing->size(); ++entry) {
      if ((*listing)[entry].path == path) return entry;
    }
    throw std::runtime_error(cat(path, " is not listed"));
  }
  [[nodiscard]] const Entry& entry(std::string_view path) const { return (*listing)[index_of(path)]; }
  [[nodiscard]] Ranges all_chunks() const { return {{0, listing->chunk_count()}}; }

  [[nodiscard]] std::map<ChunkIndex, std::string> expected(const Ranges& chunks) const {
    std::map<ChunkIndex, std::string> bytes;
    for_each_index(chunks, [&](ChunkIndex chunk) {
      const ChunkPlace place = listing->place_of(chunk);
      bytes[chunk] = contents.at((*listing)[place.entry].path).substr(place.offset, place.size);
    });
    return bytes;
  }

  test::TemporaryFolder scratch;
  std::map<std::string, std::string> contents;
  const Options options{.server = environment("PTX_SERVER"), .stall_timeout = 2s};
  RealClock clock;
  Session session{options, clock};
  std::unique_ptr<Rig> rig;
  std::shared_ptr<const Listing> listing;
};

TEST_P(SourceContract, ListsEveryKindOfEntry) {
  EXPECT_EQ(listing->size(), 8U);
  EXPECT_EQ(listing->header().phase, WatchPhase::single);
  EXPECT_EQ(listing->chunk_size(), Rig::kChunkSize);
  for (const auto& [path, bytes] : contents) {
    EXPECT_EQ(entry(path).size, bytes.size());
    EXPECT_EQ(entry(path).mtime_ns, fs::status_of(scratch / path)->mtime_ns);
    EXPECT_EQ(rig->source().whole_file_check(index_of(path)), nullptr);
  }
  EXPECT_EQ(entry("run/b.bin").mode, 0750);
  EXPECT_EQ(entry("run/hollow").kind, EntryKind::folder);
  EXPECT_EQ(entry("run/link").kind, EntryKind::link);
  EXPECT_EQ(entry("run/link").target(), "a.bin");
  EXPECT_EQ(entry("run/pipe").kind, EntryKind::skipped);
  EXPECT_EQ(entry("run/pipe").reason(), Reason::never_sent);
}

TEST_P(SourceContract, AnUnchangedListingIsTheSameObject) { EXPECT_EQ(list(), listing); }

TEST_P(SourceContract, GivesTheHashesOfRangesThatCrossFiles) {
  const Ranges chunks{{1, 2}, {4, 9}};
  Collected answers;
  const auto channel = rig->source().open_channel(session.stop());
  persist([&] { channel->request_hashes(chunks, answers); });
  std::map<ChunkIndex, Hash> hashes;
  for (const auto& [chunk, bytes] : expected(chunks)) hashes[chunk] = hash_of(bytes_of(bytes));
  EXPECT_EQ(answers.hash_by_chunk, hashes);
}

TEST_P(SourceContract, GivesAndCountsTheChunksThatAreAskedFor) {
  const Ranges chunks{{0, 1}, {2, 3}, {4, 7}, {8, 9}};
  EXPECT_EQ(fetch(chunks).bytes_by_chunk, expected(chunks));
  EXPECT_GE(session.meter().moved(), 4 * Rig::kChunkSize + 18);
  EXPECT_LT(session.meter().moved(), 5 * Rig::kChunkSize);
}

TEST_P(SourceContract, ServesSeveralChannelsAtOnce) {
  ThreadGroup lanes(session.stop());
  for (int lane = 0; lane < 4; ++lane) {
    lanes.spawn([this] { EXPECT_EQ(fetch(all_chunks()).bytes_by_chunk, expected(all_chunks())); });
  }
  lanes.join();
}

TEST_P(SourceContract, TheCallersExceptionComesThroughAndTheChannelLivesOn) {
  Collected answers;
  answers.fail = true;
  const auto channel = rig->source().open_channel(session.stop());
  EXPECT_THROW(persist([&] { channel->request_data(all_chunks(), {}, answers); }), std::logic_error);
  answers.fail = false;
  persist([&] { channel->request_data(all_chunks(), {}, answers); });
  EXPECT_EQ(answers.bytes_by_chunk, expected(all_chunks()));
}

TEST_P(SourceContract, AStoppedChannelIsCancelled) {
  Stop stop;
  const auto channel = rig->source().open_channel(stop);
  stop.request();
  Collected answers;
  try {
    channel->request_data(all_chunks(), {}, answers);
    ADD_FAILURE() << "the request went ahead";
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::cancelled);
  }
}

TEST_P(SourceContract, AChangedFileComesOnlyUnderANewRevision) {
  const std::shared_ptr<const Listing> before = listing;
  const EntryIndex changed = index_of("run/a.bin");
  write("run/a.bin", 6 * Rig::kChunkSize);
  rig->refresh();
  const Collected answers = fetch({listing->chunks_of(changed)});
  EXPECT_TRUE(answers.bytes_by_chunk.empty());
  EXPECT_EQ(answers.relist_by_entry, (std::map<EntryIndex, bool>{{changed, true}}));

  listing = list();
  EXPECT_EQ(listing->header().run, before->header().run);
  EXPECT_NE(entry("run/a.bin").revision, (*before)[changed].revision);
  EXPECT_EQ(entry("run/b.bin"), (*before)[index_of("run/b.bin")]);
  EXPECT_EQ(fetch(all_chunks()).bytes_by_chunk, expected(all_chunks()));
}

TEST_P(SourceContract, GoesOnServingAfterAReceiverHasOnlyLooked) {
  persist([&] { rig->source().confirm({.verdict = Verdict::looked}); });
  EXPECT_EQ(fetch(all_chunks()).bytes_by_chunk, expected(all_chunks()));
}

INSTANTIATE_TEST_SUITE_P(Memory, SourceContract, testing::Values(memory_rig));
INSTANTIATE_TEST_SUITE_P(Relay, SourceContract, testing::Values(relay_rig));
INSTANTIATE_TEST_SUITE_P(Store, SourceContract, testing::Values(store_rig));

}  // namespace
}  // namespace ptx::contract
