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

TEST(PieceSizer, StaysLargeWhereTheServerKeepsWhatItGot) {
  PieceSizer sizer;
  sizer.note_sent(16 * kMiB);
  sizer.note_cut(kGranule);
  EXPECT_EQ(sizer.size(), 64 * kMiB);
  for (int piece = 0; piece < 100; ++piece) sizer.note_stored();
  EXPECT_EQ(sizer.size(), 256 * kMiB);
}

TEST(PieceSizer, ShrinksAfterALossAndGrowsOnlyWithTheRunSince) {
  PieceSizer sizer;
  sizer.note_sent(16 * kMiB + 1);
  sizer.note_cut(16 * kMiB);
  EXPECT_EQ(sizer.size(), 2 * kMiB);
  sizer.note_sent(2 * kMiB);
  sizer.note_stored();
  EXPECT_EQ(sizer.size(), 2 * kMiB);
  sizer.note_sent(78 * kMiB);
  sizer.note_stored();
  EXPECT_EQ(sizer.size(), 10 * kMiB);
  sizer.note_cut(0);
  sizer.note_sent(1);
  sizer.note_cut(1);
  EXPECT_EQ(sizer.size(), kGranule);
}

}  // namespace
}  // namespace ptx::store::gcs
