#include <gtest/gtest.h>

#include "common/store/gcs/json.hpp"
#include "common/store/google/piece_sizer.hpp"

namespace ptx::store::gcs {
namespace {

using google::kGranule;
using google::PieceSizer;

TEST(Json, ReadsAnObject) {
  const Object expected{"a", "17", 5'000'000'000, 0xE3069283, true, 86'400'000'000'000, {-1'000'000'000, 0755}};
  EXPECT_EQ(parse_object(R"({"name": "a", "generation": "17", "size": "5000000000", "crc32c": "4waSgw==",
      "contentEncoding": "gzip", "updated": "1970-01-02T00:00:00.5Z", "metadata": {
      "goog-reserved-file-mtime": "-1", "goog-reserved-posix-mode": "4755"}})"),
            expected);
}

TEST(Json, IgnoresMetadataThatMakesNoSense) {
  const auto object = parse_object(R"({"name": "a", "generation": "1", "size": "0", "metadata":
      {"goog-reserved-file-mtime": "99999999999999", "goog-reserved-posix-mode": "rwx"}})");
  EXPECT_EQ(object.value().attributes, Attributes());
}

TEST(Json, TakesNoOtherDocumentForAnObjectOrAnEmptyList) {
  const std::string deep(100'000, '[');
  for (const char* bad :
       {"", "{}", "[]", "<html>", R"({"name": "a", "generation": "1", "size": "-1"})",
        R"({"kind": "storage#objects", "items": [{}]})", R"({"kind": "storage#objects", "items": 1})", deep.c_str()}) {
    EXPECT_FALSE(parse_object(bad));
    EXPECT_FALSE(parse_page(bad));
  }
  EXPECT_EQ(parse_page(R"({"kind": "storage#objects", "nextPageToken": "t"})").value().next_token, "t");
}

TEST(Json, DescribesANewObject) {
  EXPECT_EQ(describe_new_object("a\"", {-1, 040}, 0),
            R"({"contentType":"application/octet-stream","crc32c":"AAAAAA==","metadata":)"
            R"({"goog-reserved-file-mtime":"-1","goog-reserved-posix-mode":"040"},"name":"a\""})");
}

TEST(PieceSizer, GrowsWithWhatIsStoredAndIsSharedOut) {
  PieceSizer sizer;
  const PieceSizer::UnderWay first(sizer);
  EXPECT_EQ(sizer.size(1ms), 8 * kMiB);
  EXPECT_EQ(sizer.size(300ms), 64 * kMiB);
  sizer.note_stored(400 * kMiB);
  {
    const PieceSizer::UnderWay second(sizer);
    EXPECT_EQ(sizer.size(1ms), 50 * kMiB);
  }
  sizer.note_stored(100 * kGiB);
  EXPECT_EQ(sizer.size(1ms), 256 * kMiB);
}

TEST(PieceSizer, ShrinksOnlyWhereTheServerForgets) {
  PieceSizer sizer;
  const PieceSizer::UnderWay place(sizer);
  sizer.note_stored(96 * kMiB);
  sizer.note_cut(16 * kMiB, 4 * kMiB);
  sizer.note_cut(0, kGranule);
  EXPECT_EQ(sizer.size(1ms), 24 * kMiB);
  sizer.note_cut(0, 16 * kMiB);
  EXPECT_EQ(sizer.size(300ms), 2 * kMiB);
  for (int cuts = 0; cuts < 9; ++cuts) sizer.note_cut(0, kMiB);
  EXPECT_EQ(sizer.size(300ms), kGranule);
}

TEST(PieceSizer, LosesLittleToAServerThatKeepsNothingOfACutRequest) {
  for (std::uint64_t between_cuts = 30 * kMiB; between_cuts < 200 * kMiB; between_cuts += kMiB + 1) {
    PieceSizer sizer;
    const PieceSizer::UnderWay place(sizer);
    std::uint64_t sent = 0;
    std::uint64_t stored = 0;
    while (stored < 400 * kMiB) {
      const std::uint64_t piece = std::min(sizer.size(1ms), 400 * kMiB - stored);
      const std::uint64_t until_cut = between_cuts - sent % between_cuts;
      sent += std::min(piece, until_cut);
      if (until_cut <= piece) {
        sizer.note_cut(0, until_cut);
      } else {
        sizer.note_stored(piece);
        stored += piece;
      }
    }
    EXPECT_LE(sent, stored * 115 / 100) << between_cuts;
  }
}

}  // namespace
}  // namespace ptx::store::gcs
