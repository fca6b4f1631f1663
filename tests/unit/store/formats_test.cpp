#include <gtest/gtest.h>

#include "common/base/text.hpp"
#include "common/store/crc32c.hpp"
#include "common/store/migrate/old_format.hpp"
#include "common/store/names.hpp"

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
  const RootNames layout = RootNames::of_root(Kind::gcs, "p", "run");
  EXPECT_EQ(layout.plain_name("run/a b"), "p/run/a b");
  EXPECT_EQ(layout.plain_name("run/a\nb"), "p/.ptx/6e839db5c287a66dfb324990868173ac.data");
  EXPECT_EQ(layout.head(), "p/.ptx/run.manifest");
  EXPECT_EQ(layout.commit_folder(), "p/.ptx/run.commits");
  EXPECT_EQ(layout.pending_folder(), "p/.ptx/run.pending");
  EXPECT_EQ(layout.hidden_name({}, false), "p/.ptx/run.chunks/00000000000000000000000000000000.plain");
  EXPECT_EQ(layout.hidden_name({}, true), "p/.ptx/run.chunks/00000000000000000000000000000000.sealed");
  EXPECT_EQ(layout.table_name({}), "p/.ptx/run.chunks/00000000000000000000000000000000.table");
  EXPECT_EQ(RootNames::of_root(Kind::gcs, "", "a\nb").head(), ".ptx/dfee833252d71d99c60f8ba575c1ad36.manifest");
  for (const std::string& name : {layout.head(), layout.commit_folder() + "/x", layout.table_name({})})
    EXPECT_EQ(RootNames::of_own_name(Kind::gcs, name).value().head(), layout.head());
  EXPECT_FALSE(RootNames::of_own_name(Kind::gcs, "p/x.ptx/run.manifest"));
  EXPECT_FALSE(RootNames::of_own_name(Kind::gcs, "p/.ptx/._run.manifest"));
}

TEST(Names, WhatAStoreCannotHoldGetsASubstitute) {
  const auto needs_one = [](Kind kind, const std::string& path) {
    return is_substitute_name(RootNames{kind, "p"}.plain_name(path));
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

TEST(Manifest, Version1IsRead) {
  migrate::OldState state;
  migrate::read_manifest(manifest_1(), state);
  EXPECT_EQ(state.phase, Phase::watching);
  EXPECT_EQ(state.files.at("r").entry,
            (Entry{.path = "r", .kind = EntryKind::checkpoint, .mode = 0755, .mtime_ns = -1}));
  EXPECT_TRUE(state.files.at("r/b").is_pending);
  EXPECT_EQ(state.files.at("r/l").entry.target(), "a");
  const Content content = state.files.at("r/a").content.value();
  EXPECT_EQ(content.version, "300");
  EXPECT_TRUE(content.may_fit({.size = 3, .crc32c = 7}));
  EXPECT_EQ(to_hex(content.table->hashes.at(0)), "abababababababababababababababab");
}

TEST(Manifest, Version1RefusesEveryTruncationAndExtraBytes) {
  Bytes bytes = manifest_1();
  bytes.push_back(0);
  for (std::size_t size = 0; size <= bytes.size(); ++size) {
    migrate::OldState state;
    if (size + 1 == bytes.size()) continue;
    EXPECT_THROW(migrate::read_manifest(ByteView(bytes).first(size), state), Malformed) << size;
  }
}

/// What a manifest makes of an entry `a` with this detail.
migrate::OldFile with_detail(EntryKind kind, std::string_view detail) {
  Bytes bytes = from_hex("5054584d011111111111111111111111111111111100010161").value();
  append(bytes, Bytes{static_cast<std::uint8_t>(kind), 0, 0, 0, 0});
  BinaryWriter(bytes).text(detail);
  migrate::OldState state;
  migrate::read_manifest(bytes, state);
  return state.files.at("a");
}

TEST(Manifest, ReleasedReasonsAndNotesAreUnderstood) {
  const std::vector<Problem> problems{{Reason::unlisted, "the folder could not be listed: Input/output error", true},
                                      {Reason::unreadable, "the source cannot examine it: Input/output error", true},
                                      {Reason::unreadable, "the source cannot read it: Permission denied"},
                                      {Reason::never_sent, "it is a pipe, socket or device, not a file"},
                                      {Reason::vanished, "it was deleted or renamed at the source"},
                                      {Reason::other, "anything else"}};
  for (const Problem& problem : problems)
    EXPECT_EQ(with_detail(EntryKind::skipped, problem.text).entry.problem(), problem);
  const migrate::OldFile noted = with_detail(EntryKind::checkpoint, "declared/unfinished/best=checkpoint-1");
  EXPECT_TRUE(noted.is_declared && noted.is_unfinished);
  EXPECT_EQ(noted.best, "checkpoint-1");
}

/// The vectors of docs/internals/store-formats.md. tests/e2e/test_sealed.py reads an upload with code of its own.
std::optional<Seal> sample_seal() {
  return Seal(crypto::Code({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}), "run");
}

Record sample_commit(bool is_sealed) {
  const auto table = std::make_shared<ChunkTable>(ChunkTable{{hash_of(bytes_of("abc"))}});
  if (is_sealed) table->frame_ends = {36};
  const Content content{"v", 7,         kDefaultChunk, is_sealed ? 36U : 3U, fingerprint_of(table->hashes),
                        {},  is_sealed, table};
  return {.label = {RecordKind::commit, 5, Phase::watching, {1}, tag_of("run/a"), {}, 6},
          .seat = {2},
          .files = {{{.path = "run/a", .size = 3, .mtime_ns = -1}, content, 5}},
          .targets = {{4}},
          .claim = {3}};
}

TEST(RecordFormat, Version3IsFixed) {
  const Record commit = sample_commit(false);
  EXPECT_EQ(encode_label(commit.label, {}),
            "commit-000000000005-p030101010000000000000035b0c0c18b61d30b0000000000000000000000000006");
  EXPECT_EQ(to_hex(encode_record(commit, {})),
            "50545852030200000000000000030000000000000001040000000000000000010572756e2f61000001a40303000501000176"
            "0780801003f758394eebabb2bb51ee911f78f318360000000000000000000000000000000006b05ab6733a618578af5f9489"
            "2f39507a5a10a736bae7b50f8fcf53729dae63");
  EXPECT_EQ(to_hex(encode_table(commit.files[0].content.value(), {})),
            "505458540106b05ab6733a618578af5f94892f3950f3091d78456cc114c0866cd90af06f0b");
}

TEST(SealedFormat, Version1IsFixed) {
  const Record commit = sample_commit(true);
  const Hash id = sample_seal()->disguise(bytes_of(cat(text_of(commit.files[0].content->fingerprint), "run/a")));
  EXPECT_EQ(to_hex(id), "fa061b9e2a9ade343507537354441a50");
  EXPECT_EQ(to_hex(Frames(*sample_seal(), id).seal(0, {codec::Coding::raw, bytes_of("abc")})),
            "2b718db34bf2ce4cb5730cb6b2c49ce3923dd2b3ec3df4db8774da4809517cd94c8d8a69");
  EXPECT_EQ(encode_label(commit.label, sample_seal()),
            "commit-000000000005-sac0c32f4995ffca231c509c6ca206cca01bf4e50de6b86bdbfdd5d15fcf779cf797999fefcf7fd4"
            "d6847d3c01c2a70185f618ef33ffb9e6e6e811784e8");
  EXPECT_EQ(to_hex(encode_record(commit, sample_seal())),
            "3a17f4de38fef350126e272ac9ef35e5f4ded2f90dc696ba5ae9e2c2984a2fff5671780c3f3f97f350806e79f2327eb5b0f1"
            "a874f9c107a896e47576a57f2593a3b8dc279f3d47c6d79b08eb97cbac8e442d41bb39e037c3e1f19786d71f4e45fa92e47b"
            "8407e9a9d7c24a8e555c6614d8990d9deee6f59fdde8f78037c0e39c8f9a847a");
}

TEST(RecordFormat, NoticesEveryChangedByteEveryCutAndASwap) {
  for (const std::optional<Seal>& seal : {std::optional<Seal>(), sample_seal()}) {
    Record commit = sample_commit(seal.has_value());
    commit.row = SharedSave(Save{.run = "run", .key = "a", .name = "a", .files = 1});
    commit.ancestors = {{{7}, 8}};
    commit.shift = -2;
    EXPECT_EQ(decode_label(LabelledName::parse(encode_label(commit.label, seal)).value(), seal), commit.label);
    const Bytes good = encode_record(commit, seal);
    const auto decode = [&](Bytes bytes, const Label& label) { return decode_record(bytes, label, seal); };
    EXPECT_EQ(encode_record(decode(good, commit.label), seal), good);
    EXPECT_THROW(decode(good, Label()), Malformed);
    for (std::size_t at = 0; at < good.size(); ++at) {
      Bytes changed = good;
      changed[at] ^= 1U;
      EXPECT_THROW(decode(changed, commit.label), Malformed) << at;
      EXPECT_THROW(decode(Bytes(good.begin(), good.begin() + static_cast<std::ptrdiff_t>(at)), commit.label), Malformed)
          << at;
    }
  }
}

TEST(RecordFormat, RefusesUnsafeFiles) {
  const auto none = std::make_shared<ChunkTable>();
  const std::vector<StoredFile> files{{{.path = "../x", .kind = EntryKind::folder}},
                                      {{.path = "z"}},
                                      {{.path = "z", .kind = EntryKind::link}},
                                      {{.path = "z", .kind = EntryKind::folder, .size = 1}},
                                      {{.path = "z", .size = ~std::uint64_t{0}}, Content{}},
                                      {{.path = "z"}, Content{.chunk_size = 0, .table = none}}};
  for (const StoredFile& file : files) {
    Bytes bytes = encode_record({.files = {file}}, {});
    EXPECT_THROW(decode_record(bytes, {}, {}), Malformed);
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
