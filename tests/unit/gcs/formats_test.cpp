#include <gtest/gtest.h>

#include "common/base/binary.hpp"
#include "common/base/text.hpp"
#include "common/gcs/crc32c.hpp"
#include "common/gcs/json.hpp"
#include "common/gcs/manifest.hpp"
#include "common/gcs/names.hpp"

namespace ptx::gcs {
namespace {

TEST(Crc32c, MatchesTheStandardCheckValueInPiecesToo) {
  EXPECT_EQ(crc32c(bytes_of("123456789")), 0xE3069283);
  EXPECT_EQ(crc32c(bytes_of("6789"), crc32c(bytes_of("12345"))), 0xE3069283);
  EXPECT_EQ(crc32c({}), 0U);
}

TEST(Crc32c, TravelsAsBigEndianBase64) {
  EXPECT_EQ(format_crc32c(0xE3069283), "4waSgw==");
  EXPECT_EQ(parse_crc32c("4waSgw=="), 0xE3069283);
  for (const char* bad : {"", "4waS", "4waSgwAA", "!!!!!!=="}) EXPECT_FALSE(parse_crc32c(bad)) << bad;
}

TEST(Names, AUrlIsTakenLiterally) {
  const Location location = Location::parse("gs://my.bucket_1/a b/%2F#?*//");
  EXPECT_EQ(location.bucket, "my.bucket_1");
  EXPECT_EQ(location.name, "a b/%2F#?*");
  EXPECT_EQ(Location::parse("gs://b/").url(), "gs://b");
  for (const char* bad : {"gs://", "gs://../x", "gs://a@b/x", "s3://b/x"}) EXPECT_THROW(Location::parse(bad), Error);
}

TEST(Names, TheLayoutIsFixed) {
  EXPECT_EQ(object_name("p", "run/a b"), "p/run/a b");
  EXPECT_EQ(object_name("", "run"), "run");
  EXPECT_EQ(manifest_name("p/q", "run"), "p/q/.ptx/run.manifest");
  EXPECT_EQ(object_name("p", "run/a\nb"), "p/.ptx/6e839db5c287a66dfb324990868173ac.data");
  EXPECT_EQ(manifest_name("", "a\nb"), ".ptx/dfee833252d71d99c60f8ba575c1ad36.manifest");
  EXPECT_EQ(Manifest().watch_mark("run/log"), "07932e455675d9d79483cf57bbb3f9e8");
  EXPECT_EQ(prefix_of_manifest("p/q/.ptx/run.manifest"), "p/q");
  EXPECT_EQ(prefix_of_manifest(".ptx/run.manifest"), "");
  EXPECT_FALSE(prefix_of_manifest("p/x.ptx/run.manifest"));
}

TEST(Names, WhatABucketCannotHoldGetsASubstitute) {
  EXPECT_FALSE(is_substitute_name(object_name("p", std::string(1022, 'x'))));
  for (const std::string& path : std::vector<std::string>{std::string(1023, 'x'), "\xff", "a\r", "a/.ptx/b.manifest"}) {
    EXPECT_TRUE(is_substitute_name(object_name("p", path))) << printable(path);
  }
}

TEST(Json, ReadsAnObject) {
  const Object expected{"a", 17, 5'000'000'000, 0xE3069283, true, 86'400'000'000'000, {-1'000'000'000, 0755, "m"}};
  EXPECT_EQ(parse_object(R"({"name": "a", "generation": "17", "size": "5000000000", "crc32c": "4waSgw==",
      "contentEncoding": "gzip", "updated": "1970-01-02T00:00:00.5Z", "metadata": {"ptx-watch": "m",
      "goog-reserved-file-mtime": "-1", "goog-reserved-posix-mode": "4755"}})"),
            expected);
}

TEST(Json, IgnoresMetadataThatMakesNoSense) {
  const auto object = parse_object(R"({"name": "a", "generation": "1", "size": "0", "metadata":
      {"goog-reserved-file-mtime": "99999999999999", "goog-reserved-posix-mode": "rwx", "ptx-watch": []}})");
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

Manifest sample() {
  Manifest manifest{.phase = WatchPhase::watching};
  manifest.id.fill(0x11);
  Hash hash;
  hash.fill(0xAB);
  manifest.records["r"] = {{.path = "r", .kind = EntryKind::checkpoint, .mode = 0755, .mtime_ns = -1}};
  manifest.records["r/a"] = {{.path = "r/a", .size = 3, .mtime_ns = 1}, Content{300, 7, 4096, {hash}}, false, true};
  manifest.records["r/b"] = {.entry = {.path = "r/b", .size = 9}, .pending = true};
  manifest.records["r/l"] = {{.path = "r/l", .kind = EntryKind::link, .mode = 0, .detail = "a"}};
  return manifest;
}

TEST(Manifest, Version1IsFixed) {
  EXPECT_EQ(to_hex(sample().encode()),
            "5054584d01111111111111111111111111111111110104"
            "01720400ed03000100"
            "03722f610005a403030200ac02078020abababababababababababababababab"
            "03722f620002a403090000"
            "03722f6c02000000000161");
  EXPECT_EQ(Manifest::decode(sample().encode()), sample());
}

TEST(Manifest, RefusesEveryTruncationAndExtraBytes) {
  Bytes bytes = sample().encode();
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THROW(Manifest::decode(ByteView(bytes).first(size)), Malformed) << size;
  }
  bytes.push_back(0);
  EXPECT_THROW(Manifest::decode(bytes), Malformed);
}

TEST(Manifest, RefusesUnsafeRecords) {
  const std::vector<Record> records{{{.path = "../x"}},
                                    {{.path = "r/a"}},
                                    {{.path = "z", .kind = EntryKind::link}},
                                    {{.path = "z", .kind = EntryKind::folder, .size = 1}},
                                    {{.path = "z", .size = ~std::uint64_t{0}}, Content{}},
                                    {{.path = "z"}, Content{.chunk_size = 0}}};
  for (const Record& record : records) {
    Manifest manifest = sample();
    manifest.records["z"] = record;
    EXPECT_THROW(Manifest::decode(manifest.encode()), Malformed);
  }
}

}  // namespace
}  // namespace ptx::gcs
