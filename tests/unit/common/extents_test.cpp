// Coding::extents: its released bytes, and what holds for any chunk.
#include "common/wire/extents.hpp"

#include <gtest/gtest.h>

#include "common/base/text.hpp"
#include "tests/unit/support/dice.hpp"

namespace ptx::test {
namespace {

using namespace std::string_literals;

class Extents : public testing::Test {
 protected:
  std::optional<std::string> decode(ByteView payload, std::size_t size) {
    Bytes chunk(size);
    const auto find = [&](const wire::BaseChunk& base) { return bytes_of(base.is_shared ? shared : listed); };
    if (!extent_decoder.decode(payload, find, decoder, chunk)) return std::nullopt;
    return std::string(text_of(chunk));
  }

  /// The example in docs/internals/codec.md.
  const std::string example = cat("\2"s, "\3\1\2\7"s, std::string(16, '\x55'), "\1"s,  //
                                  "\0\1\4\0"s, std::string(16, '\x66'), "\0"s,         //
                                  "\3\x0d\0\2\0\0\0\4\1\2\0\0\0\0\0"s, "\0\3\xee\xdd\xcc"s);
  std::string shared = "\x10\x11\x12";
  std::string listed = "\x80\x3f\0\x3f"s;
  codec::Decoder decoder;
  wire::ExtentDecoder extent_decoder;
};

TEST_F(Extents, TheExampleDecodes) { EXPECT_EQ(decode(bytes_of(example), 9), "\xee\x11\x12\xdd\x82\x3f\xff\x3e\xcc"); }

TEST_F(Extents, APayloadThatBreaksARuleIsRefused) {
  for (std::size_t size = 0; size < example.size(); ++size) EXPECT_FALSE(decode(bytes_of(example).first(size), 9));
  EXPECT_FALSE(decode(bytes_of(example + '\0'), 9));
  for (const std::size_t size : {7, 8, 10}) EXPECT_FALSE(decode(bytes_of(example), size)) << size;
  const std::vector<std::tuple<std::size_t, char, const char*>> edits{
      {0, 65, "too many extents"},           {1, 7, "an unknown flag"},
      {2, 10, "a gap past the end"},         {3, 0, "an empty extent"},
      {21, 2, "past the end of the base"},   {43, 4, "extents within extents"},
      {58, 3, "a difference without a base"}};
  for (const auto& [at, byte, fault] : edits) {
    EXPECT_FALSE(decode(bytes_of(std::string(example).replace(at, 1, 1, byte)), 9)) << fault;
  }
  shared.clear();
  EXPECT_FALSE(decode(bytes_of(example), 9)) << "a base that is not here";
}

TEST_F(Extents, AnyChunkRoundTripsAndPaysOnlyForWhatItsBasesLack) {
  Dice dice(1);
  shared = noise(20'000, 1);
  listed = noise(20'000, 2);
  wire::ExtentEncoder encoder;
  for (int round = 0; round < 200; ++round) {
    std::string chunk;
    std::vector<wire::Extent> extents(1 + dice.below(wire::kMostExtents));
    std::size_t worth = 0;
    for (wire::Extent& extent : extents) {
      const std::string gap = dice.bytes(40);
      extent = {static_cast<std::uint32_t>(chunk.size() + gap.size()), 4 * (500 + dice.below(1000)),
                wire::BaseChunk{dice.one_in(2)}, dice.below(10'000)};
      std::string bytes = (extent.base.is_shared ? shared : listed).substr(extent.base_offset, extent.size);
      const bool changes = dice.one_in(2);
      for (std::size_t i = 0; changes && i < bytes.size(); i += 4) bytes[i] = static_cast<char>(bytes[i] ^ 1);
      chunk += gap + bytes;
      worth += gap.size() + 40 + (changes ? bytes.size() * 2 / 3 : 0);
    }
    encoder.begin(bytes_of(chunk));
    for (const wire::Extent& extent : extents) encoder.add(extent, bytes_of(extent.base.is_shared ? shared : listed));
    const codec::Encoded encoded = encoder.finish();
    ASSERT_EQ(encoded.coding, codec::Coding::extents) << round;
    ASSERT_LE(encoded.bytes.size(), worth) << round;
    ASSERT_TRUE(decode(encoded.bytes, chunk.size()) == chunk) << round;
  }
}

TEST_F(Extents, ABaseThatIsOfNoUseIsNotNamed) {
  const std::string chunk = noise(8000, 3);
  wire::ExtentEncoder encoder;
  encoder.begin(bytes_of(chunk));
  encoder.add({100, 7000}, bytes_of(noise(8000, 4)));
  const codec::Encoded encoded = encoder.finish();
  EXPECT_EQ(encoded.coding, codec::Coding::raw);
  EXPECT_TRUE(text_of(encoded.bytes) == chunk);
}

TEST(SampledChunks, AreSpreadFromTheFirstToTheLast) {
  using Chunks = std::vector<ChunkIndex>;
  EXPECT_EQ(wire::sampled_chunks({5, 5}), Chunks());
  EXPECT_EQ(wire::sampled_chunks({5, 6}), Chunks({5}));
  EXPECT_EQ(wire::sampled_chunks({5, 8}), Chunks({5, 6, 7}));
  EXPECT_EQ(wire::sampled_chunks({0, 101}), Chunks({0, 14, 28, 42, 57, 71, 85, 100}));
}

}  // namespace
}  // namespace ptx::test
