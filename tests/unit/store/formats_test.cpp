#include <gtest/gtest.h>

#include "common/base/text.hpp"
#include "common/store/crc32c.hpp"
#include "common/store/entry_text.hpp"
#include "common/store/index_format.hpp"

namespace ptx::store {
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
  EXPECT_EQ(Location::parse("S3://b/x").url(), "s3://b/x");
  for (const char* same : {"file:///a/b c", "file://localhost/a/b c/", "file:////a/./x/../b c//"})
    EXPECT_EQ(Location::parse(same).url(), "file:///a/b c");
  for (const char* bad : {"gs://", "gs://../x", "gs://a@b/x", "az://b/x", "file://a/b", "file:///"})
    EXPECT_THROW(Location::parse(bad), Error) << bad;
}

TEST(Names, TheLayoutIsFixed) {
  const Layout layout = Layout::of_root(Kind::gcs, "p", "run");
  EXPECT_EQ(layout.plain_name("run/a b"), "p/run/a b");
  EXPECT_EQ(layout.plain_name("run/a\nb"), "p/.ptx/6e839db5c287a66dfb324990868173ac.data");
  EXPECT_EQ(layout.head(), "p/.ptx/run.manifest");
  EXPECT_EQ(layout.index_folder(), "p/.ptx/run.index");
  EXPECT_EQ(layout.sealed_name({}), "p/.ptx/run.chunks/00000000000000000000000000000000.sealed");
  EXPECT_EQ(layout.table_name({}), "p/.ptx/run.chunks/00000000000000000000000000000000.table");
  EXPECT_EQ(Layout::of_root(Kind::gcs, "", "a\nb").head(), ".ptx/dfee833252d71d99c60f8ba575c1ad36.manifest");
  EXPECT_EQ(Manifest().watch_mark("run/log"), "07932e455675d9d79483cf57bbb3f9e8");
  for (const std::string& name : {layout.head(), layout.index_folder() + "/x", layout.table_name({})})
    EXPECT_EQ(Layout::of_own_name(Kind::gcs, name).value().head(), layout.head());
  EXPECT_FALSE(Layout::of_own_name(Kind::gcs, "p/x.ptx/run.manifest"));
}

TEST(Names, WhatAStoreCannotHoldGetsASubstitute) {
  const auto needs_one = [](Kind kind, const std::string& path) {
    return is_substitute_name(Layout{kind, "p"}.plain_name(path));
  };
  EXPECT_FALSE(needs_one(Kind::gcs, std::string(1022, 'x')));
  EXPECT_FALSE(needs_one(Kind::folder, "\xff\n"));
  for (const std::string& path :
       {std::string(1023, 'x'), std::string("a/.ptx/b.manifest"), std::string("a/.ptx/b.index/c")}) {
    for (const Kind kind : {Kind::gcs, Kind::s3, Kind::folder}) EXPECT_TRUE(needs_one(kind, path)) << path;
  }
  for (const char* path : {"\xff", "a\r"}) EXPECT_TRUE(needs_one(Kind::gcs, path));
  for (const char* path : {"\xff", "a\t", "a\\b", "a../b"}) EXPECT_TRUE(needs_one(Kind::s3, path));
}

Bytes manifest_1() {
  return from_hex(
             "5054584d01111111111111111111111111111111110104"
             "01720400ed03000100"
             "03722f610005a403030200ac02078020abababababababababababababababab"
             "03722f620002a403090000"
             "03722f6c02000000000161")
      .value();
}

Extras extras_from_text(std::string_view text, EntryKind kind, bool has_content) {
  Entry entry{.kind = kind};
  read_stored_text(text, has_content, entry);
  return *entry.extras;
}

TEST(EntryText, ReleasedReasonsAreReadAndWrittenAlike) {
  const std::vector<Problem> problems{{Reason::unlisted, "the folder could not be listed: Input/output error", true},
                                      {Reason::unreadable, "the source cannot examine it: Input/output error", true},
                                      {Reason::unreadable, "the source cannot read it: Permission denied"},
                                      {Reason::never_sent, "it is a pipe, socket or device, not a file"},
                                      {Reason::vanished, "it was deleted or renamed at the source"},
                                      {Reason::other, "anything else"}};
  for (const Problem& problem : problems) {
    EXPECT_EQ(extras_from_text(problem.text, EntryKind::skipped, false).problem, problem);
    EXPECT_EQ(stored_text_of(skipped_entry("a", problem), false), problem.text);
  }
  const Problem hiding{Reason::changing, "it kept changing while it was being sent", true};
  const std::string stored = "the folder could not be listed for sending: " + hiding.text;
  EXPECT_EQ(extras_from_text(stored, EntryKind::skipped, false).problem, hiding);
  EXPECT_EQ(stored_text_of(skipped_entry("a", hiding), false), stored);
}

TEST(EntryText, ReleasedNotesAreReadAndWrittenAlike) {
  const std::string stored = "declared/unfinished/best=checkpoint-1/holes=5";
  Entry entry;
  read_stored_text(stored, true, entry);
  EXPECT_EQ(*entry.save, (Save{.is_deletable = true, .fault = Save::Fault::incomplete, .best = {"checkpoint-1"}}));
  EXPECT_EQ(stored_text_of(entry, true), stored);
  EXPECT_EQ(extras_from_text("it was not uploaded: a/declared", EntryKind::file, false),
            (Extras{.problem = {Reason::not_uploaded, "it was not uploaded: a/declared"}}));
}

TEST(Manifest, Version1IsRead) {
  Manifest manifest;
  decode_manifest_1(manifest_1(), manifest);
  EXPECT_EQ(manifest.phase, WatchPhase::watching);
  EXPECT_EQ(*manifest.find("r"), (Record{{.path = "r", .kind = EntryKind::checkpoint, .mode = 0755, .mtime_ns = -1}}));
  EXPECT_EQ(*manifest.find("r/b"), (Record{.entry = {.path = "r/b", .size = 9}, .pending = true}));
  EXPECT_EQ(*manifest.find("r/l"),
            (Record{{.path = "r/l", .kind = EntryKind::link, .mode = 0, .extras = Extras{.target = "a"}}}));
  const Record& file = *manifest.find("r/a");
  EXPECT_TRUE(file.watched);
  EXPECT_EQ(file.content->version, "300");
  EXPECT_EQ(file.fit_of({.size = 3, .crc32c = 7}), Fit::yes);
  EXPECT_EQ(to_hex(file.content->table->hashes.at(0)), "abababababababababababababababab");
}

TEST(Manifest, Version1RefusesEveryTruncationAndExtraBytes) {
  Bytes bytes = manifest_1();
  bytes.push_back(0);
  for (std::size_t size = 0; size <= bytes.size(); ++size) {
    Manifest manifest;
    if (size + 1 == bytes.size()) continue;
    EXPECT_THROW(decode_manifest_1(ByteView(bytes).first(size), manifest), Malformed) << size;
  }
}

/// The vectors of docs/store-formats.md. tests/e2e/test_sealed.py reads an upload with code of its own.
std::optional<Seal> sample_seal() {
  return Seal(crypto::Code({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}), "run");
}

Label sample_label() {
  return {0x0123456789AB, group_id_of("run/checkpoint-5"), group_id_of("run"), 5, WatchPhase::watching};
}

Part sample_part(bool is_sealed) {
  const auto table = std::make_shared<ChunkTable>(ChunkTable{{hash_of(bytes_of("abc"))}});
  if (is_sealed) table->frame_ends = {36};
  const Content content{"v", 7, kDefaultChunk, is_sealed ? 36U : 3U, fingerprint_of(table->hashes), {}, table};
  return {{},
          1,
          2,
          3,
          {{{{.path = "run/a", .size = 3, .mtime_ns = -1}, content, false, true}, 9},
           {{{.path = "run/b"}}, 9, Change::State::removed}}};
}

TEST(IndexFormat, Version1IsFixed) {
  EXPECT_EQ(encode_label(sample_label(), {}),
            "0123456789ab-p01010100000000000000006fb1664a46d70c7520db315bf926df860000000000000005");
  EXPECT_EQ(to_hex(encode_part(sample_part(false), "name", {})),
            "505458490100000000000000000000000000000000010203020572756e2f6109000005a40303010001760780801003f758394eebab"
            "b2bb51ee911f78f318360000000000000000000000000000000006b05ab6733a618578af5f94892f39500572756e2f62090218424c"
            "b44b0fea1cfd2ae092020b907d");
  EXPECT_EQ(to_hex(encode_table(*sample_part(false).changes[0].record.content, {})),
            "505458540106b05ab6733a618578af5f94892f3950f3091d78456cc114c0866cd90af06f0b");
}

TEST(SealedFormat, Version1IsFixed) {
  const Hash id =
      Manifest{{}, sample_seal()}.content_id("run/a", sample_part(true).changes[0].record.content->fingerprint);
  EXPECT_EQ(to_hex(id), "fa061b9e2a9ade343507537354441a50");
  EXPECT_EQ(to_hex(Frames(*sample_seal(), id).seal(0, {codec::Coding::raw, bytes_of("abc")})),
            "2b718db34bf2ce4cb5730cb6b2c49ce3923dd2b3ec3df4db8774da4809517cd94c8d8a69");
  EXPECT_EQ(encode_label(sample_label(), sample_seal()),
            "0123456789ab-"
            "sbf18c0ca5f139053bc8e30c764210b780e43d20ce39174e55b6f76cc03fc16216ebe5e3820bbb994ee21a53865566c225b3640bed"
            "c07fb44359b56e3f4a9f2");
  EXPECT_EQ(to_hex(encode_part(sample_part(true), "name", sample_seal())),
            "b26b0c0665ba715bc69f2f273ab2b7f782de314ffe8f226fdfb9bb0860cc6de59f06b1ea2fae0ee277472348d086b322e291115201"
            "9b55665ef90809bc2937c3abfc5a8647768023e658296ddb77369c208004e25c64bfb1ebb06321f4bfd338157f428bc27ba021e793"
            "3371dd8a3d1813eb6d6fcd90b034644e11e363cbbb849ce63c20");
}

TEST(IndexFormat, NoticesEveryChangedByteEveryCutAndASwap) {
  for (const std::optional<Seal>& seal : {std::optional<Seal>(), sample_seal()}) {
    EXPECT_EQ(decode_label(encode_label(sample_label(), seal), seal), sample_label());
    const Bytes good = encode_part(sample_part(seal.has_value()), "name", seal);
    const auto decode = [&](Bytes bytes, std::string_view name = "name") { return decode_part(bytes, name, seal); };
    EXPECT_EQ(decode(good), sample_part(seal.has_value()));
    EXPECT_THROW(decode(good, "another"), Malformed);
    for (std::size_t at = 0; at < good.size(); ++at) {
      Bytes changed = good;
      changed[at] ^= 1U;
      EXPECT_THROW(decode(changed), Malformed) << at;
      EXPECT_THROW(decode(Bytes(good.begin(), good.begin() + static_cast<std::ptrdiff_t>(at))), Malformed) << at;
    }
  }
}

TEST(IndexFormat, RefusesUnsafeRecords) {
  const auto none = std::make_shared<ChunkTable>();
  const std::vector<Record> records{{{.path = "../x"}},
                                    {{.path = "z", .kind = EntryKind::link}},
                                    {{.path = "z", .kind = EntryKind::folder, .size = 1}},
                                    {{.path = "z", .size = ~std::uint64_t{0}}, Content{}},
                                    {{.path = "z"}, Content{.chunk_size = 0, .table = none}}};
  for (const Record& record : records) {
    Bytes bytes = encode_part({.changes = {{record}}}, "name", {});
    EXPECT_THROW(decode_part(bytes, "name", {}), Malformed);
  }
}

TEST(SealedFormat, AFrameOpensOnlyInItsOwnPlace) {
  const auto opens = [](const Seal& seal, const Hash& id, std::uint32_t index) {
    Frames frames(*sample_seal(), Hash{1});
    const ByteView sealed = frames.seal(2, {codec::Coding::raw, bytes_of("abc")});
    Bytes frame(sealed.begin(), sealed.end());
    return Frames(seal, id).open(index, frame).has_value();
  };
  EXPECT_TRUE(opens(*sample_seal(), {1}, 2));
  EXPECT_FALSE(opens(*sample_seal(), {1}, 3));
  EXPECT_FALSE(opens(*sample_seal(), {2}, 2));
  EXPECT_FALSE(opens(Seal(crypto::Code({}), "run"), {1}, 2));
}

TEST(SealedFormat, TwoCodingsOfOneChunkNeverShareANonce) {
  Frames frames(*sample_seal(), {});
  const std::string first = to_hex(frames.seal(0, {codec::Coding::raw, bytes_of("abc")}).first(12));
  EXPECT_NE(first, to_hex(frames.seal(0, {codec::Coding::zstd, bytes_of("abc")}).first(12)));
}

}  // namespace
}  // namespace ptx::store
