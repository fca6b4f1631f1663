#include "common/plain/headers.hpp"
#include "receiver/extract/archive_bytes.hpp"
#include "sender/plain/gzip_stream.hpp"
#include "sender/plain/tar_stream.hpp"
#include "sender/plain/upload.hpp"
#include "sender/source/fixed_source.hpp"
#include "tests/unit/plain/fixture.hpp"

namespace ptx::sender {
namespace {

TEST(Disposition, CarriesAnyNameAsPrintableAscii) {
  EXPECT_EQ(plain::disposition_of("run 1.tar.gz"), R"(attachment; filename="run 1.tar.gz")");
  EXPECT_EQ(plain::disposition_of("é\"\r\n"), R"(attachment; filename="_____"; filename*=UTF-8''%C3%A9%22%0D%0A)");
  for (int byte = 1; byte < 256; ++byte) {
    const std::string name = cat("a", static_cast<char>(byte), "41");
    const std::string header = plain::disposition_of(name);
    EXPECT_TRUE(std::all_of(header.begin(), header.end(), [](char c) { return c >= ' ' && c <= '~'; })) << byte;
    EXPECT_EQ(plain::name_in_disposition(header), name);
  }
}

TEST(Disposition, IsReadAsClientsWriteIt) {
  EXPECT_EQ(plain::name_in_disposition(R"(form-data; name="input_file"; filename="a;b.pt")"), "a;b.pt");
  EXPECT_EQ(plain::name_in_disposition("attachment;FileName = bare.pt ; size=1"), "bare.pt");
  EXPECT_EQ(plain::name_in_disposition(R"(attachment; filename="a\"b\\c")"), R"(a"b\c)");
  EXPECT_EQ(plain::name_in_disposition("attachment; filename*=utf-8'en'%E2%82%AC; filename=euro"), "€");
  EXPECT_EQ(plain::name_in_disposition("attachment; filename*=broken; filename=kept"), "kept");
  EXPECT_EQ(plain::name_in_disposition(R"(attachment; filename="open\)"), R"(open\)");
  for (const char* nameless : {"", "inline", ";;=;", R"(a; filename="")", R"(a; name="; filename=x")"}) {
    EXPECT_EQ(plain::name_in_disposition(nameless), std::nullopt) << nameless;
  }
}

RelayLog log_of(std::string_view text) {
  RelayLog log;
  for (std::size_t i = 0; i < text.size(); ++i) log.add(text.substr(i, 1));
  return log;
}

TEST(RelayLog, TellsAStreamThatWasPassedOnFromOneThatWasNot) {
  const std::string start = "[INFO] Waiting for 1 receiver(s)...\n[INFO] Start sending to 1 receiver(s)!\n";
  EXPECT_FALSE(log_of("[INFO] Waiting for 1 receiver(s)...\n").receiver_came);
  EXPECT_TRUE(log_of(start).receiver_came);
  EXPECT_FALSE(log_of(start).passed_on());
  EXPECT_TRUE(log_of(start + "[INFO] Sent successfully!\n").passed_on());
  EXPECT_FALSE(log_of(start + "[INFO] Sent successfully!\n[INFO] A receiver aborted.\n").passed_on());
  EXPECT_FALSE(log_of(start + "[INFO] Sent successfully!\n[ERROR] Failed to send.\n").passed_on());
  EXPECT_TRUE(log_of(start + "[INFO] All receiver(s) was/were halfway disconnected.\n").receiver_left);
  EXPECT_LE(log_of(start + std::string(5000, 'x')).text.size(), 1024U);
}

class GzipStreamTest : public PlainTest {
 protected:
  std::string gzip(const std::vector<std::string>& pieces, unsigned threads) {
    ListedStream source(pieces);
    GzipStream stream(source, threads, session.stop());
    return drain(stream);
  }
  std::string gunzip(const std::string& bytes) {
    write("file", bytes);
    const fs::Directory root = fs::Directory::open(folder);
    receiver::JoinedFile file(root, {"file"});
    const auto reader = receiver::ArchiveBytes::open(file);
    std::string all;
    for (ByteView more = reader->next(); !more.empty(); more = reader->next()) all += text_of(more);
    return all;
  }
};

TEST_F(GzipStreamTest, GivesTheSameValidBytesOnAnyNumberOfThreads) {
  std::vector<std::string> pieces;
  std::string whole;
  for (const std::size_t size : {1, 0, 7, 4096, 65'535, 65'536, 700'001}) {
    for (const std::string& piece : {noise(size), std::string(size, '\0'), std::string(size, '\xFF') + noise(size)}) {
      pieces.push_back(piece);
      whole += piece;
    }
  }
  const std::string packed = gzip(pieces, 1);
  EXPECT_TRUE(gunzip(packed) == whole);
  EXPECT_LT(packed.size(), whole.size() * 51 / 100);
  EXPECT_TRUE(gzip(pieces, 7) == packed);
  EXPECT_EQ(gunzip(gzip({}, 2)), "");
}

TEST_F(GzipStreamTest, PassesOnItsSourcesFailureAndNeverEnds) {
  ListedStream source(std::vector<std::string>(20, "piece"), true);
  GzipStream stream(source, 4, session.stop());
  try {
    drain(stream);
    ADD_FAILURE() << "the stream ended";
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "the disk failed");
  }
}

TEST_F(GzipStreamTest, StopsWhenCancelled) {
  ListedStream source(std::vector<std::string>(100, "piece"));
  GzipStream stream(source, 2, session.stop());
  options.control.cancel();
  EXPECT_THROW(drain(stream), Error);
}

class PayloadTest : public PlainTest {
 protected:
  static constexpr std::uint32_t kChunk = kSmallestChunk;

  StreamFiles& payload_of(const std::string& path) {
    source_.emplace(resolve_roots({path}), RunId{}, kChunk, session);
    return payload_.emplace(*source_, session);
  }
  static std::string rest_of(StreamFiles& payload) {
    std::string all;
    for (ByteView more = payload.read(); !more.empty(); more = payload.read()) all += text_of(more);
    return all;
  }

 private:
  std::optional<FixedSource> source_;
  std::optional<StreamFiles> payload_;
};

TEST_F(PayloadTest, TakesTheNewVersionOfAFileThatChangesBeforeItsTurn) {
  StreamFiles& payload = payload_of(write("model.pt", noise(3 * kChunk)));
  write("model.pt", noise(2 * kChunk));
  ASSERT_TRUE(payload.open(0));
  EXPECT_EQ(payload.opened().size, 2 * kChunk);
  EXPECT_TRUE(rest_of(payload) == noise(2 * kChunk));
}

TEST_F(PayloadTest, SpoilsTheStreamOfAFileThatChangesPartWayAndPinsItForTheNext) {
  StreamFiles& payload = payload_of(write("model.pt", noise(3 * kChunk)));
  ASSERT_TRUE(payload.open(0));
  payload.read();
  write("model.pt", noise(3 * kChunk + 1));
  EXPECT_FALSE(payload.is_unchanged());
  EXPECT_THROW(rest_of(payload), Error);

  payload.refresh();
  ASSERT_TRUE(payload.open(0));
  write("model.pt", noise(3 * kChunk + 2));
  EXPECT_TRUE(rest_of(payload) == noise(3 * kChunk + 1));
  payload.look_again();
  EXPECT_EQ(payload.problems().size(), 1U) << "nothing shows that the pinned version was finished";
}

TEST_F(PayloadTest, SendsAGrowingLogAtItsListedLength) {
  StreamFiles& payload = payload_of(write("train.log", noise(3 * kChunk)));
  write("train.log", "before", std::ios::app);
  ASSERT_TRUE(payload.open(0));
  write("train.log", "during", std::ios::app);
  EXPECT_TRUE(payload.is_unchanged());
  EXPECT_TRUE(rest_of(payload) == noise(3 * kChunk));
}

TEST_F(PayloadTest, LeavesAFileThatHasGoneOutOfTheArchiveAndNamesIt) {
  write("run/kept.pt", "kept");
  const std::string gone = write("run/gone.pt", "gone");
  StreamFiles& payload = payload_of(folder / "run");
  std::filesystem::remove(gone);
  TarStream tar(payload);
  const std::string bytes = drain(tar);
  EXPECT_NE(bytes.find("run/kept.pt"), std::string::npos);
  EXPECT_EQ(bytes.find("run/gone.pt"), std::string::npos);
  ASSERT_EQ(payload.problems().size(), 1U);
  EXPECT_EQ(payload.problems()[0].path, "run/gone.pt");
}

}  // namespace
}  // namespace ptx::sender
