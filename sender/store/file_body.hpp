// A source file as the bytes of an upload.
#pragma once

#include <algorithm>
#include <mutex>

#include "common/base/meter.hpp"
#include "common/store/body.hpp"
#include "sender/source/chunk_reader.hpp"

namespace ptx::sender {

/// Adds up how far the files of one round have got. Thread-safe.
class RoundProgress {
 public:
  RoundProgress(Meter& meter, std::uint64_t bytes_done, std::uint64_t bytes_total);

  /// One file's position has changed, perhaps backwards.
  void move(std::uint64_t from, std::uint64_t to);
  [[nodiscard]] Meter& meter() const { return meter_; }

 private:
  Meter& meter_;
  std::mutex mutex_;
  std::uint64_t done_;
  std::uint64_t total_;
};

/// One version of a source file. Its blocks are its chunks. Throws Unreadable.
class FileBody final : public store::Body {
 public:
  FileBody(std::shared_ptr<SourceFile> file, std::uint32_t chunk_size, Clock& clock, const Stop& stop,
           RoundProgress& progress, bool is_counted);
  /// Counts the file as done, if it `is_counted`.
  ~FileBody() override;

  [[nodiscard]] std::uint32_t chunk_size() const { return chunk_size_; }
  std::vector<Hash> hashes();
  /// That of its first `size` bytes, if they were cut into chunks of any size.
  Hash fingerprint(std::uint64_t size, std::uint32_t chunk_size);
  /// Reads it through, as progress of its own, ahead of a comparison or of coding. `visit` gets each chunk.
  void check(const std::function<void(ByteView)>& visit = nullptr);
  /// How many bytes at its start have not been sent since it was made.
  [[nodiscard]] std::uint64_t unsent() const { return std::min(first_sent_, size()); }

  /// `wait` is called before each reading of that chunk, and may throw.
  void before_last_chunk(std::function<void()> wait) { before_last_chunk_ = std::move(wait); }
  /// `on_sent` is called once, when the last byte has left and its answer is yet to come. It must not block.
  void when_sent(std::function<void()> on_sent) { on_sent_ = std::move(on_sent); }

  void continue_at(std::uint64_t done) override;
  void count_sent(std::size_t size) override { count_sent_as(size, position_ + size); }
  void count_damaged(std::uint64_t size) override { progress_.meter().count_repaired(size); }
  void note_progress() { progress_.meter().note_progress(); }
  /// `moved` bytes on the link have brought the file to `position`.
  void count_sent_as(std::uint64_t moved, std::uint64_t position);

 private:
  Block load(std::uint64_t offset) override;
  void move_to(std::uint64_t position);

  std::shared_ptr<SourceFile> file_;
  std::uint32_t chunk_size_;
  ChunkReader reader_;
  RoundProgress& progress_;
  bool is_counted_;
  std::function<void()> before_last_chunk_;
  std::function<void()> on_sent_;

  std::uint64_t position_ = 0;
  std::uint64_t furthest_ = 0;
  std::uint64_t first_sent_ = UINT64_MAX;
};

}  // namespace ptx::sender
