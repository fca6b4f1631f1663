// A sender that holds the code and breaks the rules.
#include <filesystem>
#include <future>

#include "common/base/binary.hpp"
#include "common/base/text.hpp"
#include "common/wire/extents.hpp"
#include "tests/unit/transfer/fixture.hpp"

namespace ptx::test {
namespace {

constexpr std::string_view kContent = "payload";
constexpr std::string_view kEscape = "\x1b]0;title\x07";

Entry file(std::string path, std::uint64_t size = kContent.size()) { return {.path = std::move(path), .size = size}; }
Entry link(std::string path, std::string target) {
  return {.path = std::move(path), .kind = EntryKind::link, .extras = Extras{.target = std::move(target)}};
}

Bytes listing_start(std::uint64_t entries, std::uint64_t chunk_size = kChunk) {
  Bytes bytes;
  BinaryWriter out(bytes);
  out.byte(2);
  out.raw(RunId{});
  out.number(chunk_size);
  out.byte(0);
  out.number(0);
  out.number(entries);
  return bytes;
}

/// Listing::encode(), without the checks that a Listing has passed.
Bytes unchecked_listing(const std::vector<Entry>& entries) {
  Bytes bytes = listing_start(entries.size());
  BinaryWriter out(bytes);
  for (const Entry& entry : entries) {
    out.byte(static_cast<std::uint8_t>(entry.kind));
    out.text(entry.path);
    out.number(entry.mode);
    out.number(entry.revision);
    out.number(entry.size);
    out.signed_number(entry.mtime_ns);
    if (entry.kind == EntryKind::skipped) write_problem(out, entry.problem(), SIZE_MAX);
    out.text(entry.target());  // For all but a link, this zero is the flags, or says not to list again.
    out.raw(Bytes(2));         // No role and no row.
  }
  return bytes;
}

class HostileSender : public Transfer {
 protected:
  using Script = std::function<void(sender::Outlet&)>;

  /// Unless a script says otherwise, it serves `listing`, and kContent as every chunk.
  Result receive(const Bytes& listing) {
    MemoryTransport transport([&](const wire::Request& request, sender::Outlet& outlet, const Stop&) {
      if (std::holds_alternative<wire::List>(request.body)) {
        if (on_list) return on_list(outlet);
        outlet.send(wire::ListingHead{hash_of(listing), static_cast<std::uint32_t>(listing.size())});
        outlet.send(wire::ListingPiece{0, {codec::Coding::raw, listing}});
      } else if (const auto* hashes = std::get_if<wire::GetHashes>(&request.body)) {
        if (on_hashes) return on_hashes(outlet);
        for_each_index(hashes->chunks, [&](ChunkIndex chunk) { outlet.send(wire::Hashes{chunk, content_hash}); });
      } else if (const auto* data = std::get_if<wire::GetData>(&request.body)) {
        if (on_data) return on_data(outlet);
        for_each_index(data->chunks, [&](ChunkIndex chunk) { outlet.send(wire::Chunk{chunk, content}); });
      }
    });
    return receive_over(transport, options);
  }

  Result offer(const std::vector<Entry>& entries) { return receive(unchecked_listing(entries)); }

  /// Whether the receiver gives up with these words, having written nothing anywhere.
  testing::AssertionResult refuses(const Bytes& listing, std::string_view words) {
    const Tree before = read_tree(folder.path());
    const testing::AssertionResult failed = fails_with(ErrorKind::remote, words, [&] { receive(listing); });
    return read_tree(folder.path()) == before ? failed : testing::AssertionFailure() << "something was written";
  }

  const std::array<Hash, 1> content_hash{hash_of(bytes_of(kContent))};
  const codec::Encoded content{codec::Coding::raw, bytes_of(kContent)};
  Script on_list;
  Script on_hashes;
  Script on_data;
};

TEST_F(HostileSender, IsServedWhenItBehaves) {
  EXPECT_TRUE(offer({file("a/b"), link("c", "a/b")}).problems.empty());
  EXPECT_EQ(read_tree(out), Tree({{"a/", ""}, {"a/b", "payload"}, {"c", "-> a/b"}}));
}

TEST_F(HostileSender, PathsThatLeaveTheDestination) {
  for (const std::string& path :
       std::vector<std::string>{"../x", folder / "absolute", "a/../../x", "..", ".", "./x", "", "a//b", "a/",
                                std::string("a\0/x", 4), ".ptx-partial/x", ".PTX-Partial", "a/.ptx-partial/lock"}) {
    EXPECT_TRUE(refuses(unchecked_listing({file("good"), file(path)}), "refused the path")) << path;
  }
}

TEST_F(HostileSender, EntriesThatContradictEachOther) {
  const Entry outside = link("a", folder.path());
  EXPECT_TRUE(refuses(unchecked_listing({outside, file("a/x")}), "beneath a file or link"));
  EXPECT_TRUE(refuses(unchecked_listing({file("a/b/x"), outside}), "beneath a file or link"));
  EXPECT_TRUE(refuses(unchecked_listing({file("a"), file("a/x")}), "beneath a file or link"));
  EXPECT_TRUE(refuses(unchecked_listing({file("a"), file("a")}), "listed twice"));
  EXPECT_TRUE(refuses(unchecked_listing({outside, {.path = "a", .kind = EntryKind::folder}}), "listed twice"));
  EXPECT_TRUE(refuses(unchecked_listing({{.path = "a", .kind = EntryKind::folder, .size = 1}}), "no file"));
  EXPECT_TRUE(refuses(unchecked_listing({link("a", "")}), "link target"));
}

TEST_F(HostileSender, NothingIsWrittenThroughALinkFromAnEarlierTransfer) {
  write_file(folder / "outside/secret", "pay");
  ASSERT_TRUE(offer({link("folder", "../outside"), link("file", "../outside/secret")}).problems.empty());
  const auto mode = std::filesystem::status(folder / "outside").permissions();
  const Entry as_folder{.path = "folder", .kind = EntryKind::folder, .mode = 0};

  for (const bool overwrite : {false, true}) {
    options.overwrite = overwrite;
    EXPECT_EQ(offer({file("folder/new"), file("folder/secret"), file("folder/deeper/new")}).problems.size(), 3U);
    EXPECT_EQ(offer({as_folder, file("folder/new")}).problems.size(), 2U);
    EXPECT_EQ(offer({file("file")}).problems.empty(), overwrite) << "the link itself may be replaced";
    EXPECT_EQ(read_tree(folder / "outside"), Tree({{"secret", "pay"}}));
    EXPECT_EQ(std::filesystem::status(folder / "outside").permissions(), mode);
  }
}

TEST_F(HostileSender, NothingIsWrittenThroughALinkAmongThePartialFiles) {
  write_file(folder / "outside/secret", "pay");
  write_tree(out, {{".ptx-partial/" + receiver::Destination::partial_name("a"), "-> ../../outside/secret"}});
  EXPECT_TRUE(offer({file("a")}).problems.empty());
  write_tree(out, {{".ptx-partial", "-> ../outside"}});
  EXPECT_TRUE(fails_with(ErrorKind::storage, ".ptx-partial", [&] { offer({file("b")}); }));
  EXPECT_EQ(read_tree(folder / "outside"), Tree({{"secret", "pay"}}));
}

TEST_F(HostileSender, HiddenNamesNeedAChosenFolder) {
  const std::filesystem::path working_folder = std::filesystem::current_path();
  std::filesystem::current_path(folder.path());
  options.directory = "";
  EXPECT_TRUE(refuses(unchecked_listing({file("a"), file(".bashrc")}), "hidden name '.bashrc'"));
  EXPECT_TRUE(refuses(unchecked_listing({file(".ssh/authorized_keys")}), "hidden name '.ssh'"));
  EXPECT_TRUE(offer({file("run/.config")}).problems.empty());
  std::filesystem::current_path(working_folder);

  options.directory = out;
  EXPECT_TRUE(offer({file(".bashrc")}).problems.empty());
}

TEST_F(HostileSender, SetuidIsDropped) {
  offer({{.path = "a", .mode = 06755, .size = kContent.size()}});
  EXPECT_EQ(std::filesystem::status(out + "/a").permissions(), std::filesystem::perms{0755});
}

TEST_F(HostileSender, CountsAndLengthsOverTheLimits) {
  std::string deep = "a";
  for (std::size_t depth = 0; depth < kMostPathDepth; ++depth) deep += "/a";
  Bytes endless_path = listing_start(1);
  BinaryWriter(endless_path).byte(0);
  BinaryWriter(endless_path).number(UINT64_MAX);

  EXPECT_TRUE(refuses(listing_start(UINT64_MAX), "over the limit of 1000000"));
  EXPECT_TRUE(refuses(listing_start(kMostEntries), "ends early"));
  EXPECT_TRUE(refuses(listing_start(0, 0), "chunk size"));
  EXPECT_TRUE(refuses(listing_start(0, kLargestChunk + kChunk), "chunk size"));
  EXPECT_TRUE(refuses(endless_path, "over the limit of 4095"));
  EXPECT_TRUE(refuses(unchecked_listing({file(deep)}), "256 folders deep"));
  EXPECT_TRUE(refuses(unchecked_listing({file(std::string(kMostNameBytes + 1, 'a'))}), "over 1023 bytes"));
  EXPECT_TRUE(refuses(unchecked_listing({file("a", UINT64_MAX)}), "over 4000000 chunks"));
  EXPECT_TRUE(refuses(unchecked_listing({file("a", kMostChunks * kChunk), file("b")}), "over 4000000 chunks"));
  on_list = [](sender::Outlet& outlet) { outlet.send(wire::ListingHead{{}, kMostListingBytes + 1}); };
  EXPECT_TRUE(refuses({}, "over the limit of 134217728"));
}

TEST_F(HostileSender, ListingThatIsNotTheAnnouncedOne) {
  const Bytes listing = unchecked_listing({file("a")});
  const auto size = static_cast<std::uint32_t>(listing.size());
  codec::Encoder encoder;
  const Bytes zeros(kMiB);
  for (const codec::Encoded piece : {codec::Encoded{codec::Coding::raw, listing}, encoder.encode(zeros)}) {
    on_list = [&](sender::Outlet& outlet) {
      outlet.send(wire::ListingHead{{1}, size});
      outlet.send(wire::ListingPiece{0, piece});
    };
    EXPECT_TRUE(refuses({}, "not what the sender announced"));
  }
}

TEST_F(HostileSender, LaterVersions) {
  Bytes listing = unchecked_listing({});
  listing[0] = 3;
  EXPECT_TRUE(refuses(listing, "has format 3"));
  on_list = [](sender::Outlet& outlet) { outlet.send(wire::VersionNotice{3}); };
  EXPECT_TRUE(refuses({}, "protocol version 3"));
}

TEST_F(HostileSender, WrongChunksNeverGetAName) {
  codec::Encoder encoder;
  const Bytes zeros(kLargestChunk);
  for (const codec::Encoded wrong : {encoder.encode(zeros),
                                     {codec::Coding::raw, bytes_of("PAYLOAD")},
                                     {codec::Coding::raw, bytes_of("payload and more")},
                                     {codec::Coding::raw, {}},
                                     {codec::Coding::difference, content.bytes},
                                     {codec::Coding{200}, content.bytes}}) {
    on_data = [&](sender::Outlet& outlet) { outlet.send(wire::Chunk{0, wrong}); };
    const Result result = offer({file("a")});
    ASSERT_EQ(result.problems.size(), 1U);
    EXPECT_EQ(result.problems[0].status, FileStatus::undelivered);
    EXPECT_EQ(read_tree(out), Tree());
  }
}

TEST_F(HostileSender, FramesThatNobodyAskedForAreIgnored) {
  const std::array<Hash, 3> other_hashes{};
  on_hashes = on_data = [&](sender::Outlet& outlet) {
    outlet.send(wire::Chunk{UINT32_MAX, content});
    outlet.send(wire::Chunk{1, content});
    outlet.send(wire::Hashes{kMostChunks, other_hashes});
    outlet.send(wire::Unavailable{UINT32_MAX, false, {Reason::vanished, "gone"}});
    outlet.send(wire::ListingHead{});
    outlet.send(wire::Hashes{0, content_hash});
    outlet.send(wire::Hashes{0, other_hashes});
    outlet.send(wire::Chunk{0, content});
    outlet.send(wire::Chunk{0, {codec::Coding::raw, bytes_of("PAYLOAD")}});
  };
  options.exclude = {"unwanted"};
  EXPECT_TRUE(offer({file("a"), file("unwanted")}).problems.empty());
  EXPECT_EQ(read_tree(out), Tree({{"a", "payload"}}));
}

TEST_F(HostileSender, RepliesThatLeadNowhereRunIntoTheTimeout) {
  const Bytes too_long(kMiB);
  options.timeout = 60s;
  for (const wire::Frame& frame : std::vector<wire::Frame>{
           wire::KeepAlive{}, wire::Chunk{0, {codec::Coding::raw, too_long}}, wire::Hashes{7, {}}, wire::Stale{}}) {
    options.control = Control();
    std::promise<void> ended;
    // A receiver that takes these for progress would never return.
    const auto watchdog = std::async(std::launch::async, [&, end = ended.get_future()] {
      if (end.wait_for(20s) == std::future_status::timeout) options.control.cancel();
    });
    on_data = [&](sender::Outlet& outlet) { outlet.send(frame); };
    // Hashes are progress, and a new listing needs them anew.
    on_hashes = std::holds_alternative<wire::Stale>(frame) ? on_data : nullptr;
    EXPECT_TRUE(fails_with(ErrorKind::link, "gave up", [&] { offer({file("a")}); })) << frame.index();
    ended.set_value();
    watchdog.wait();
  }
}

TEST_F(HostileSender, EscapeCodesStayText) {
  EXPECT_TRUE(refuses(unchecked_listing({file(cat("../", kEscape))}), R"(\x1b]0;title\x07)"));

  on_hashes = [](sender::Outlet& outlet) {
    outlet.send(wire::Unavailable{0, false, {Reason::other, std::string(kEscape)}});
  };
  const Result result = offer({file("a"), skipped_entry("b", {Reason::other, std::string(kEscape)})});
  ASSERT_EQ(result.problems.size(), 2U);
  for (const FileReport& problem : result.problems) EXPECT_EQ(problem.reason, R"(\x1b]0;title\x07)");
}

TEST_F(HostileSender, CannotConfirmAGuessAtPartOfAChunk) {
  // Otherwise it could read a file out by guessing one more byte at a time.
  const std::string known = noise(100 * kChunk, 1);
  write_file(out + "/private.db", known + "PIN 1234");
  write_file(run + "/private.db", known + "P");
  MemorySender sender({run});
  receive_over(sender.transport, options);
  EXPECT_EQ(chunks_requested(sender.transport), 1U) << "a right guess is fetched, as a wrong one would be";
}

TEST_F(HostileSender, CannotConfirmAGuessAtPartOfAnUnfinishedFile) {
  const std::string known = noise(100 * kChunk, 1);
  write_tree(out, {{".ptx-partial/" + receiver::Destination::partial_name("run/private.db"), known + "PIN 1234"}});
  write_file(run + "/private.db", known + "P");
  MemorySender sender({run});
  EXPECT_TRUE(arrived(receive_over(sender.transport, options)));
  EXPECT_EQ(chunks_requested(sender.transport), 1U) << "a right guess is fetched, as a wrong one would be";
}

TEST_F(HostileSender, CannotConfirmAGuessAtPartOfABase) {
  const std::string known = noise(100 * kChunk, 1);
  const std::string guess = noise(1000, 2);
  const std::string edited = std::string(guess).replace(0, 4, "edit");
  const std::string secret = known + guess + noise(1000, 3);
  write_file(out + "/run/1/private.db", secret);
  write_tree(run, {{"1/private.db", secret}, {"2/private.db", known + edited}});
  wire::ExtentEncoder encoder;
  encoder.begin(bytes_of(edited));
  encoder.add({.size = 1000, .base = {.index = 100, .hash = hash_of(bytes_of(guess))}}, bytes_of(guess));
  const codec::Encoded difference = encoder.finish();
  ASSERT_EQ(difference.coding, codec::Coding::extents);

  MemorySender sender({run});
  MemoryTransport transport([&](const wire::Request& request, sender::Outlet& outlet, const Stop& stop) {
    const auto* data = std::get_if<wire::GetData>(&request.body);
    if (data != nullptr && !data->bases.empty()) return outlet.send(wire::Chunk{data->chunks[0].begin, difference});
    answering_with(sender.responder)(request, outlet, stop);
  });
  EXPECT_TRUE(arrived(receive_over(transport, options)));
  EXPECT_EQ(chunks_requested(transport), 2U) << "a right guess is fetched again, as a wrong one would be";
}

using HostileReceiver = Transfer;

TEST_F(HostileReceiver, GetsOnlyWhatIsListedAndCannotSteerTheTerminal) {
  write_file(run + "/a", kContent);
  std::string notices;
  SendOptions send_options;
  send_options.observer.on_notice = [&](Severity, const std::string& text) { notices += text; };
  MemorySender sender({run}, send_options);
  receive_over(sender.transport, options, receiver::Mode::dry_run);
  auto done = std::get<wire::Done>(sender.transport.history().back().request.body);

  std::size_t frames = 0;
  EditingOutlet outlet([&](const wire::Frame&) { ++frames; });
  const auto ask = [&](decltype(wire::Request::body) body) {
    answering_with(sender.responder)({.body = std::move(body)}, outlet, Stop());
    return std::exchange(frames, 0);
  };
  EXPECT_EQ(ask(wire::GetData{done.listing, {{0, kMostChunks}}, {{1, UINT32_MAX}}}), 1U);
  EXPECT_EQ(ask(wire::GetData{done.listing, {{0, 1}}, {{1, 0}}}), 1U) << "a folder as the base";
  EXPECT_EQ(ask(wire::GetHashes{done.listing, {{1, kMostChunks}}}), 0U);
  EXPECT_EQ(ask(wire::ListFrom{done.listing, UINT32_MAX}), 0U);
  done.receipt = {.verdict = Verdict::failed, .message = std::string(kEscape), .held = {{0, kMostChunks}}};
  ask(done);
  EXPECT_NE(notices.find(R"(\x1b]0;title\x07)"), std::string::npos);
  EXPECT_FALSE(sender.responder.result());
}

}  // namespace
}  // namespace ptx::test
