// The format of docs/internals/codec.md. Released frames must decode for good, so never change the golden ones.
#include <gtest/gtest.h>

#include <optional>
#include <string>

#include "common/codec/codec.hpp"

namespace ptx::codec {
namespace {

/// Spaces are ignored.
Bytes hex(std::string digits) {
  std::erase(digits, ' ');
  Bytes bytes;
  for (std::size_t i = 0; i < digits.size(); i += 2) {
    bytes.push_back(static_cast<std::uint8_t>(std::stoi(digits.substr(i, 2), nullptr, 16)));
  }
  return bytes;
}

std::optional<Bytes> decode(Coding coding, const Bytes& payload, std::size_t size, const Bytes& base = {}) {
  Bytes chunk(size);
  if (!Decoder().decode({coding, payload}, base, chunk)) return std::nullopt;
  return chunk;
}

// A zstd frame whose one block is a run of 16 bytes of 7f.
constexpr const char* kRunFrame = "28b52ffd 00 00 830000 7f";

struct Golden {
  Coding coding;
  Bytes payload;
  Bytes chunk;
  Bytes base;
};

std::vector<Golden> goldens() {
  std::string ones;
  for (int i = 0; i < 8; ++i) ones += "803f 80bf";
  return {
      {Coding::raw, hex("010203"), hex("010203")},
      {Coding::zstd, hex(kRunFrame), Bytes(16, 0x7f)},
      {Coding::planes, hex("00 02000000 0103 02000000 0204"), hex("0102 0304")},
      {Coding::planes, hex("08 10000000 00010001000100010001000100010001 0a000000" + std::string(kRunFrame)),
       hex(ones)},
      {Coding::planes, hex("0f aabbcc dd 01000000 db 01000000 0f 01000000 93 01000000 80"), hex("aabbcc db0f49c0 dd")},
      {Coding::difference, hex("04 02000000 0203 02000000 0000 02000000 0000 02000000 0000"), hex("00000000 feff0000"),
       hex("ffffffff 00000100")},
      {Coding::difference, hex("11 7f ee 01000000 01 02000000 0400 01000000 00 02000000 0002"),
       hex("ee 823f ff3e 80c1"), hex("00 803f 003f 80c0")},
  };
}

TEST(Format, DecodesGoldenFrames) {
  for (const auto& [coding, payload, chunk, base] : goldens())
    EXPECT_EQ(decode(coding, payload, chunk.size(), base), chunk);
}

TEST(Format, RefusesEveryOtherLength) {
  for (const auto& [coding, payload, chunk, base] : goldens()) {
    for (Bytes cut = payload; !cut.empty();) {
      cut.pop_back();
      EXPECT_FALSE(decode(coding, cut, chunk.size(), base));
    }
    Bytes longer = payload;
    longer.push_back(0);
    EXPECT_FALSE(decode(coding, longer, chunk.size(), base));
    for (std::size_t size = 0; size < 2 * chunk.size(); ++size) {
      Bytes resized = base;
      resized.resize(size);
      EXPECT_EQ(decode(coding, payload, size, resized).has_value(), size == chunk.size());
    }
  }
}

TEST(Format, RefusesUndefinedWordForms) {
  const std::string planes = "01000000 00 01000000 00";
  ASSERT_TRUE(decode(Coding::difference, hex("00" + planes), 2, Bytes(2)));
  EXPECT_FALSE(decode(Coding{4}, hex("00" + planes), 2, Bytes(2)));
  EXPECT_FALSE(decode(Coding::difference, hex("00" + planes), 2)) << "no base";
  EXPECT_FALSE(decode(Coding::difference, hex("08" + planes), 2, Bytes(2))) << "a rotated difference";
  EXPECT_FALSE(decode(Coding::planes, hex("02 aabb" + planes), 4)) << "an offset as large as the width";

  // The one number is in the first group, and each further group is empty.
  const auto grouped = [](const std::string& layout, std::size_t bounds) {
    const std::string plane = "01000000 00" + std::string(8 * bounds, '0');
    return hex(layout + plane + plane);
  };
  ASSERT_TRUE(decode(Coding::difference, grouped("70 01020304050607", 7), 2, Bytes(2)));
  EXPECT_FALSE(decode(Coding::difference, grouped("80 0102030405060708", 8), 2, Bytes(2))) << "nine groups";
  EXPECT_FALSE(decode(Coding::difference, grouped("20 0101", 2), 2, Bytes(2))) << "bounds that do not ascend";
  EXPECT_FALSE(decode(Coding::planes, grouped("10 01", 1), 2)) << "groups without a base";
}

TEST(Format, RefusesAFrameThatInflatesPastItsChunk) {
  std::string bomb = "28b52ffd 00 38";  // 128 MiB, in runs of 128 KiB
  for (int i = 0; i < 1023; ++i) bomb += "020010 00";
  bomb += "030010 00";
  ASSERT_EQ(hex(bomb).size(), 0x1006U);
  ASSERT_TRUE(decode(Coding::zstd, hex("28b52ffd 00 38 020010 00 030010 00"), 256 * kKiB));
  EXPECT_FALSE(decode(Coding::zstd, hex(bomb), 256 * kKiB));
  EXPECT_FALSE(decode(Coding::planes, hex("00 06100000" + bomb + "06100000" + bomb), 256 * kKiB));
}

TEST(Format, NeverAllocatesWhatAFrameClaims) {
  EXPECT_FALSE(decode(Coding::zstd, hex("28b52ffd e0 0000000000000100 830000 7f"), 16)) << "256 TiB of content";
  EXPECT_FALSE(decode(Coding::planes, hex("00 ffffffff 00"), 16)) << "a piece of 4 GiB";
}

TEST(Format, TakesExactlyOneZstdFrame) {
  EXPECT_FALSE(decode(Coding::zstd, hex(std::string(kRunFrame) + kRunFrame), 32));
  EXPECT_FALSE(decode(Coding::zstd, hex("502a4d18 00000000" + std::string(kRunFrame)), 16));
}

}  // namespace
}  // namespace ptx::codec
