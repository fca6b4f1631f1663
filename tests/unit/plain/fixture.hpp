#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "common/base/session.hpp"
#include "common/base/text.hpp"
#include "common/fs/file.hpp"
#include "sender/plain/stream.hpp"

namespace ptx {

/// A clock whose sleeps only move it on.
class SleeplessClock final : public Clock {
 public:
  [[nodiscard]] Instant now() const override { return now_; }
  void sleep(Duration duration, const Stop& /*stop*/) override { now_ = now() + duration; }

 private:
  std::atomic<Instant> now_{};
};

/// Gives out the pieces that it was made with, and then ends or fails.
class ListedStream final : public sender::Stream {
 public:
  explicit ListedStream(std::vector<std::string> pieces, bool fails = false)
      : pieces_(std::move(pieces)), fails_(fails) {}

  bool next(sender::Piece& piece) override {
    if (taken_ == pieces_.size() && fails_) throw Error(ErrorKind::storage, "the disk failed");
    if (taken_ == pieces_.size()) return false;
    const std::string& text = pieces_[taken_++];
    piece = {Bytes(text.begin(), text.end()), text.size()};
    return true;
  }

 private:
  std::vector<std::string> pieces_;
  bool fails_;
  std::size_t taken_ = 0;
};

inline std::string drain(sender::Stream& stream) {
  std::string all;
  for (sender::Piece piece; stream.next(piece);) all += text_of(piece.bytes);
  return all;
}

inline std::string noise(std::size_t size) {
  std::mt19937 generator(static_cast<std::uint32_t>(size));
  std::string text(size, '\0');
  for (char& byte : text) byte = static_cast<char>(generator());
  return text;
}

/// A session, and a folder that lasts for one test.
class PlainTest : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directories(folder); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  std::string write(const std::string& name, std::string_view bytes, std::ios::openmode mode = std::ios::out) const {
    std::filesystem::create_directories((folder / name).parent_path());
    std::ofstream(folder / name, mode | std::ios::binary) << bytes;
    return folder / name;
  }

  const std::filesystem::path folder = cat(testing::TempDir(), "ptx-plain-", ::getpid());
  ReceiveOptions options;
  SleeplessClock clock;
  Session session{options, clock};
};

}  // namespace ptx
