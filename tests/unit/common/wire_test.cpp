// Codes, listings, requests and replies: their released bytes, and what holds for any value.
#include <algorithm>
#include <sstream>

#include "common/base/binary.hpp"
#include "common/base/text.hpp"
#include "common/piping/relay.hpp"
#include "common/wire/extents.hpp"
#include "common/wire/reply.hpp"
#include "tests/unit/support/dice.hpp"
#include "tests/unit/support/errors.hpp"
#include "tests/unit/support/memory_link.hpp"

namespace ptx::test {
namespace {

using crypto::Code;
using Body = decltype(wire::Request::body);

/// A value in tests/golden/protocol.txt, without the spaces between its fields.
std::string pinned(const std::string& name) {
  std::istringstream lines(read_file(golden("protocol.txt")));
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(name + ' ')) continue;
    std::erase(line, ' ');
    return line.substr(name.size());
  }
  throw std::out_of_range(name);
}

Bytes from_hex(const std::string& hex) {
  Bytes bytes;
  for (std::size_t i = 0; i < hex.size(); i += 2) {
    bytes.push_back(static_cast<std::uint8_t>(std::stoi(hex.substr(i, 2), nullptr, 16)));
  }
  return bytes;
}

Hash pinned_id(const std::string& name) {
  Hash id{};
  std::copy_n(from_hex(pinned(name)).begin(), id.size(), id.begin());
  return id;
}

std::array<std::uint8_t, 16> repeated(std::uint8_t byte) {
  std::array<std::uint8_t, 16> bytes{};
  bytes.fill(byte);
  return bytes;
}

std::string hex_of(const wire::Frame& frame) {
  Bytes head;
  const ByteView bulk = wire::encode(frame, head);
  return to_hex(head) + to_hex(bulk);
}

class Golden : public testing::Test {
 protected:
  [[nodiscard]] wire::Request request_of(Body body) const {
    return {id, 15'000, 5, 300, std::move(body), {true, 300, 5}, "hello"};
  }

  const wire::RequestId id = repeated(0x11);
  const RunId run = repeated(0x22);
  const wire::Salt salt = repeated(0x33);
  const SharedSave row{Save{.run = "run",
                            .key = "k",
                            .name = "c",
                            .kind = Save::Kind::counted,
                            .is_folder = true,
                            .is_resumable = true,
                            .is_deletable = true,
                            .counters = {5},
                            .shapes = {7},
                            .step = 5,
                            .time_ns = -1,
                            .witness = run,
                            .seen_at = 2,
                            .files = 1,
                            .marker = "a",
                            .best = {"b"},
                            .metrics = {{"m", 0.5}},
                            .main_metric = "m",
                            .part = {1, 2, "t"}}};
  const Listing listing{
      {.run = run},
      {{"run", EntryKind::folder, Role::other, 0755, 0, 0, 1'700'000'000'000'000'000},
       {"run/c", EntryKind::checkpoint, Role::other, 0700, 0, 0, 0, {}, row},
       {"run/c/a", EntryKind::file, Role::marker, 0644, 1, 5, -1,
        Extras{.target = "t", .holes = 3, .first_version = repeated(0x44)}, row},
       {"run/l", EntryKind::link, Role::other, 0777, 0, 0, 0, Extras{.target = "c/a"}},
       {"run/p", EntryKind::skipped, Role::other, 0, 0, 0, 0, Extras{.problem = {Reason::never_sent, "a pipe"}}}},
      {{"run", {Reason::unlisted, "part", true}}}};
  const wire::ListingId listing_id = pinned_id("listing_id");
  const wire::GetData get_data{listing_id, {{0, 1}, {5, 205}}, {{7, 2}}, {{2, 5}}, repeated(0x44), {{0, 1}}};
  const codec::Encoded hello{codec::Coding::raw, bytes_of("hello")};
};

TEST_F(Golden, CodePathsAndKeys) {
  EXPECT_EQ(code().text(), pinned("code"));
  EXPECT_TRUE(Code::parse(pinned("code")) == code());
  EXPECT_EQ(to_hex(code().derive("request")), pinned("request_key"));
  EXPECT_EQ(to_hex(code().derive("reply", from_hex(to_hex(id) + to_hex(salt)))), pinned("reply_key"));
  EXPECT_EQ(to_hex(hash_of(hello.bytes)), pinned("hash_of_hello"));

  const Options options{.server = "http://127.0.0.1/relay"};
  FakeClock clock;
  Session session(options, clock);
  const piping::Relay relay(session, code());
  EXPECT_EQ(relay.door_url(0), cat(options.server, '/', pinned("door_0")));
  EXPECT_EQ(relay.door_url(1), cat(options.server, '/', pinned("door_1")));
  EXPECT_EQ(relay.reply_url(id), cat(options.server, '/', pinned("reply_path")));
}

TEST_F(Golden, Listing) {
  std::string hex = pinned("listing_header");
  for (const char* part : {"entry_folder", "entry_checkpoint", "row", "entry_file", "entry_link", "entry_skipped"})
    hex += pinned(part);
  EXPECT_EQ(to_hex(listing.encode()), hex);
  EXPECT_EQ(to_hex(Listing::decode(from_hex(hex)).encode()), hex);
  EXPECT_EQ(to_hex(hash_of(listing.encode())), pinned("hash_of_listing"));
}

TEST_F(Golden, Requests) {
  const Receipt receipt{Verdict::incomplete, "full", {{0, 3}}, {{3, 4}}, {1, 5}, 2, 3};
  const std::vector<std::pair<std::string, Body>> bodies{{"ping", wire::Ping{run, 1'700'000'000'000}},
                                                         {"list", wire::List{{}, 60'000}},
                                                         {"list_from", wire::ListFrom{listing_id, 65'536}},
                                                         {"get_hashes", wire::GetHashes{listing_id, {{0, 1}}}},
                                                         {"get_data", get_data},
                                                         {"done", wire::Done{listing_id, run, receipt}}};
  for (const auto& [name, body] : bodies) {
    const std::string hex = pinned("request_header") + pinned(name);
    EXPECT_EQ(to_hex(wire::encode(request_of(body))), hex);
    EXPECT_TRUE(wire::decode_request(from_hex(hex)) == request_of(body)) << name;
    EXPECT_THROW(wire::decode_request(from_hex(hex + "ff")), Malformed);
  }
  EXPECT_TRUE(wire::open_request(code(), pinned("sealed_request")) == request_of(get_data));
}

TEST(BaseFiles, HaveExactlyTheirSamples) {
  const wire::BaseFiles base{Listing({}, {{.path = "0/a", .size = 1}, {.path = "1/b", .size = kGiB}}),
                             {{repeated(1)}, std::vector(8, repeated(2))}};
  Bytes bytes = base.encode();
  EXPECT_EQ(wire::BaseFiles::decode(bytes).samples, base.samples);
  EXPECT_THROW(wire::BaseFiles::decode(ByteView(bytes).first(bytes.size() - sizeof(Hash))), Malformed);
  bytes.push_back(0);
  EXPECT_THROW(wire::BaseFiles::decode(bytes), Malformed);
}

TEST(Problem, FromAPeerIsPrintableAndWithinItsLimit) {
  Bytes bytes;
  BinaryWriter out(bytes);
  out.text("of_a_later_release");
  out.byte(1);
  out.text("\x1b\u65E5\u672C");
  BinaryReader in(bytes, "a problem");
  EXPECT_EQ(read_problem(in, 9), (Problem{Reason::other, "\\x1b\u65E5", true}));
}

TEST_F(Golden, Frames) {
  const std::array<Hash, 1> hashes{hash_of(hello.bytes)};
  const std::vector<std::pair<std::string, wire::Frame>> frames{
      {"refusal", wire::VersionNotice{}},
      {"end", wire::End{}},
      {"keep_alive", wire::KeepAlive{}},
      {"stale", wire::Stale{}},
      {"listing_head", wire::ListingHead{listing_id, 155, -1}},
      {"listing_piece", wire::ListingPiece{65'536, hello}},
      {"hashes", wire::Hashes{0, hashes}},
      {"chunk", wire::Chunk{0, hello}},
      {"unavailable", wire::Unavailable{2, true, {Reason::vanished, "gone"}}},
      {"base_listing", wire::BaseListing{hello.bytes}},
      {"remark", wire::Remark{"hello"}}};
  for (const auto& [name, frame] : frames) {
    EXPECT_EQ(hex_of(frame), pinned(name));
    EXPECT_EQ(hex_of(wire::decode_frame(from_hex(pinned(name)))), pinned(name));
  }
  EXPECT_THROW(wire::decode_frame(from_hex("63abcd")), Malformed);
}

TEST_F(Golden, SealedReply) {
  wire::ReplyWriter writer(code(), id, salt);
  writer.add(wire::Chunk{0, hello});
  writer.add(wire::End{});
  EXPECT_EQ(to_hex(writer.pending()), pinned("sealed_reply"));

  wire::ReplyReader reader(code(), id, kDefaultChunk);
  std::string frames;
  reader.feed(from_hex(pinned("sealed_reply")), [&](const wire::Frame& frame) { frames += hex_of(frame); });
  EXPECT_EQ(frames, pinned("chunk"));
  EXPECT_TRUE(reader.ended());
}

bool is_refused(const std::string& text) {
  return fails_with(ErrorKind::usage, "not a ptx code", [&] { Code::parse(text); });
}

TEST(Code, EverySingleTypoIsRefused) {
  Dice dice(1);
  for (int round = 0; round < 3; ++round) {
    std::string text = Code(dice.array<Code::Secret>()).text();
    std::erase(text, '-');
    for (std::size_t i = 0; i < text.size(); ++i) {
      std::vector<std::string> typos{std::string(text).erase(i, 1), std::string(text).insert(i, 1, text[i]), text};
      std::swap(typos.back()[i], typos.back()[(i + 1) % text.size()]);
      for (const char symbol : std::string_view("0123456789abcdefghjkmnpqrstuvwxyz_\xff")) {
        typos.push_back(std::string(text).replace(i, 1, 1, symbol));
      }
      for (const std::string& typo : typos) EXPECT_TRUE(typo == text || is_refused(typo)) << typo;
    }
  }
  EXPECT_TRUE(is_refused(""));
  EXPECT_TRUE(is_refused("correct-horse-battery-staple-extra"));
}

TEST(Code, PastedFormsAreAccepted) {
  const std::vector<std::pair<std::string, std::string>> edits{
      {"-", " "}, {"-", ""},  {"-", "\u00A0"}, {"-", "\u2011"}, {"-", "\u2013"}, {"-", "-\r\n"},
      {"0", "O"}, {"1", "l"}, {"1", "I"},      {"a", "A"},      {"z", "Z"}};
  Dice dice(2);
  for (int round = 0; round < 20; ++round) {
    const Code code(dice.array<Code::Secret>());
    const std::string text = code.text();
    std::vector<std::string> forms{text + "\r\n", cat("\u201C", text, "\u201D"), cat(" '", text, "'\t"),
                                   cat('`', text, '`'), "\uFEFF" + text};
    for (const auto& [from, to] : edits) {
      std::string& form = forms.emplace_back();
      for (const char symbol : text) form += symbol == from[0] ? to : std::string(1, symbol);
    }
    for (const std::string& form : forms) EXPECT_TRUE(Code::parse(form) == code) << form;
  }
}

Ranges random_ranges(Dice& dice) {
  Ranges ranges(dice.below(wire::kMostRanges + 1));
  std::uint32_t end = 0;
  for (Range& range : ranges) {
    range.begin = end + dice.below(10'000);
    end = range.end = range.begin + 1 + dice.below(10'000);
  }
  return ranges;
}

Body random_body(Dice& dice) {
  const auto id = dice.array<Hash>();
  switch (dice.below(6)) {
    case 0:
      return wire::Ping{id, dice.number(), dice.array<RunId>()};
    case 1:
      return wire::List{id, dice.number32()};
    case 2:
      return wire::ListFrom{id, dice.number32()};
    case 3:
      return wire::GetHashes{id, random_ranges(dice)};
    case 4:
      return wire::GetData{id, random_ranges(dice), {{dice.number32(), dice.number32()}}};
    default:
      return wire::Done{id,
                        dice.array<RunId>(),
                        {static_cast<Verdict>(dice.below(4)), dice.bytes(wire::kMostMessageBytes), random_ranges(dice),
                         random_ranges(dice), Tally{dice.number(), dice.number()}, dice.number(), dice.number()}};
  }
}

TEST(Request, AnyRoundTripsAndNoDamagedOneOpens) {
  Dice dice(3);
  for (int round = 0; round < 500; ++round) {
    const wire::Request request{dice.array<wire::RequestId>(), dice.number32(), dice.number(), dice.number(),
                                random_body(dice)};
    const Bytes encoded = wire::encode(request);
    std::string sealed = wire::seal_request(code(), encoded);
    ASSERT_TRUE(wire::open_request(code(), sealed) == request) << round;
    ASSERT_NE(wire::seal_request(code(), encoded), sealed) << "each has a nonce of its own";
    ASSERT_THROW(wire::decode_request(ByteView(encoded).first(dice.below(encoded.size()))), Malformed);
    ASSERT_FALSE(wire::open_request(Code(dice.array<Code::Secret>()), sealed));
    ASSERT_FALSE(wire::open_request(code(), sealed.substr(0, dice.below(sealed.size()))));
    char& damaged = sealed[dice.below(sealed.size())];
    damaged = static_cast<char>(damaged ^ (1 << dice.below(8)));
    ASSERT_FALSE(wire::open_request(code(), sealed)) << round;
  }
}

TEST(Request, TheLargestFitsOneHeader) {
  // A number takes a third byte from 16384 on, and the chunks that there can be pay for only so many of those.
  Ranges ranges;
  for (std::uint32_t end = 0; ranges.size() < 2 * wire::kMostRanges; end = ranges.back().end) {
    const std::uint32_t step = ranges.size() < 121 ? 16'384 : 128;
    ranges.push_back({end + step, end + 2 * step});
  }
  ASSERT_LE(ranges[wire::kMostRanges - 1].end, kMostChunks);
  const Receipt receipt{Verdict::failed, std::string(5000, 'x'), ranges, ranges, {UINT64_MAX, UINT64_MAX}, UINT64_MAX,
                        UINT64_MAX};
  const std::vector<Basis> bases(1000, {UINT32_MAX, UINT32_MAX});
  const Ranges lacking(ranges.begin(), ranges.begin() + wire::kMostLackingRanges);
  const wire::GetData get_data{{}, ranges, bases, lacking, Hash{}, lacking};
  for (const Body& body : {Body(wire::Done{{}, {}, receipt}), Body(get_data)}) {
    const wire::Request request{
        {}, UINT32_MAX, UINT64_MAX, UINT64_MAX, body, {true, UINT64_MAX, UINT32_MAX}, receipt.message};
    const std::string sealed = wire::seal_request(code(), wire::encode(request));
    EXPECT_LE(sealed.size(), 4000U);
    EXPECT_TRUE(wire::open_request(code(), sealed));
  }
}

TEST(Request, TooManyLackingRangesAreWidenedAndNeverCut) {
  Dice dice(4);
  for (int round = 0; round < 50; ++round) {
    const Ranges lacking = random_ranges(dice);
    const wire::Request read = wire::decode_request(wire::encode({.body = wire::GetData{.lacking = lacking}}));
    const Ranges& widened = std::get<wire::GetData>(read.body).lacking;
    for (const Range& range : lacking) EXPECT_TRUE(contains(widened, range.begin) && contains(widened, range.end - 1));
  }
}

TEST(Request, OfALaterVersionYieldsItsIdAlone) {
  const wire::Request request = wire::decode_request(from_hex("03" + to_hex(repeated(0x11)) + "ffffff"));
  EXPECT_TRUE(request == wire::Request({.id = repeated(0x11), .body = wire::OtherVersion{3}}));
}

TEST(Reply, AnyFramesRoundTripHoweverTheStreamIsDivided) {
  Dice dice(4);
  for (int round = 0; round < 200; ++round) {
    const auto id = dice.array<wire::RequestId>();
    wire::ReplyWriter writer(code(), id);
    std::vector<std::string> sent;
    for (std::uint32_t count = dice.below(8); count > 0; --count) {
      const std::string bytes = dice.bytes(wire::kMostMessageBytes);
      const codec::Encoded encoded{static_cast<codec::Coding>(dice.below(256)), bytes_of(bytes)};
      const std::vector<Hash> hashes(dice.below(5), dice.array<Hash>());
      const std::array<wire::Frame, 4> frames{
          wire::Chunk{dice.number32(), encoded}, wire::ListingPiece{dice.number32(), encoded},
          wire::Hashes{dice.below(kMostChunks), hashes},
          wire::Unavailable{
              dice.number32(), dice.one_in(2), {Reason::changing, printable_start(bytes, wire::kMostMessageBytes)}}};
      const wire::Frame& frame = frames.at(dice.below(frames.size()));
      writer.add(frame);
      sent.push_back(hex_of(frame));
      if (dice.one_in(3)) writer.add(wire::KeepAlive{});
    }
    writer.add(wire::End{});

    wire::ReplyReader reader(code(), id, kSmallestChunk);
    std::vector<std::string> received;
    for (ByteView rest = writer.pending(); !rest.empty();) {
      ASSERT_FALSE(reader.ended());
      const ByteView piece = rest.first(std::min<std::size_t>(rest.size(), dice.below(100)));
      reader.feed(piece, [&](const wire::Frame& frame) { received.push_back(hex_of(frame)); });
      rest = rest.subspan(piece.size());
    }
    ASSERT_TRUE(reader.ended());
    ASSERT_EQ(received, sent);
  }
}

TEST(Reply, TwoAnswersToOneRequestHaveDifferentKeys) {
  wire::ReplyWriter first(code(), {});
  wire::ReplyWriter second(code(), {});
  first.add(wire::End{});
  second.add(wire::End{});
  EXPECT_NE(split_reply(first.pending())[1], split_reply(second.pending())[1]);
}

TEST(Reply, HugeLengthIsRefusedBeforeAnyOfItsBytes) {
  wire::ReplyReader reader(code(), {}, kLargestChunk);
  EXPECT_TRUE(fails_with(ErrorKind::link, "damaged", [&] { reader.feed(Bytes(20, 0xFF), {}); }));
}

TEST(Listing, AnyRoundTripsAndItsChunksCoverItsFiles) {
  Dice dice(5);
  for (int round = 0; round < 200; ++round) {
    const ListingHeader header{dice.array<RunId>(), (1 + dice.below(4096)) * kSmallestChunk,
                               static_cast<WatchPhase>(dice.below(3))};
    std::vector<Entry> entries(dice.below(12));
    for (std::size_t i = 0; i < entries.size(); ++i) {
      std::string name = cat(i, '-', dice.bytes(20));
      std::erase_if(name, [](char c) { return c == '/' || c == '\0'; });
      const auto kind = static_cast<EntryKind>(dice.one_in(2) ? 0 : dice.below(5));
      const std::uint64_t size = std::uint64_t{header.chunk_size} * dice.below(4) + dice.below(2);
      const auto time = static_cast<std::int64_t>(dice.one_in(2) ? dice.number() : ~dice.number());
      entries[i] = {name,
                    kind,
                    Role::other,
                    static_cast<std::uint16_t>(dice.below(01000)),
                    dice.number32(),
                    kind == EntryKind::file ? size : 0,
                    time};
      if (kind == EntryKind::link) {
        entries[i].extras = Extras{.target = name};
      } else if (kind == EntryKind::skipped) {
        entries[i].extras =
            Extras{.problem = {Reason::changing, printable(name), dice.one_in(2)}, .relist = dice.one_in(2)};
      } else if (dice.one_in(2)) {
        entries[i].extras = Extras{.holes = dice.number(), .first_version = dice.array<Hash>()};
      }
    }
    const Bytes encoded = Listing(header, entries).encode();
    const Listing listing = Listing::decode(encoded);
    ASSERT_TRUE(listing.header() == header);
    ASSERT_TRUE(std::equal(entries.begin(), entries.end(), listing.entries().begin(), listing.entries().end()));
    ASSERT_THROW(Listing::decode(ByteView(encoded).first(dice.below(encoded.size()))), Malformed);

    std::vector<std::uint64_t> covered(entries.size());
    for (ChunkIndex chunk = 0; chunk < listing.chunk_count(); ++chunk) {
      const ChunkPlace place = listing.place_of(chunk);
      ASSERT_EQ(place.offset, covered[place.entry]);
      covered[place.entry] += place.size;
    }
    for (std::size_t i = 0; i < entries.size(); ++i) ASSERT_EQ(covered[i], entries[i].size);
  }
}

TEST(Entry, StaysSmallAndItsCopiesAreIndependent) {
  EXPECT_LE(sizeof(Entry), sizeof(std::string) + 56);
  const Entry original{.extras = Extras{.holes = 1}};
  Entry copy = original;
  copy.extras.set(&Extras::holes, 0);
  EXPECT_EQ(original.extras->holes, 1U);
  EXPECT_TRUE(copy == Entry());
}

TEST(Listing, PlacesChunksBeyondFourGibibytes) {
  const Listing listing({}, {{.path = "a", .size = 4 * kGiB + 1}});
  const ChunkPlace last = listing.place_of(listing.chunk_count() - 1);
  EXPECT_EQ(last.offset, 4 * kGiB);
  EXPECT_EQ(last.size, 1U);
}

}  // namespace
}  // namespace ptx::test
