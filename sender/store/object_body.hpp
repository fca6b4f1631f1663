// The bytes of an upload.
#pragma once

#include <algorithm>
#include <mutex>

#include "common/base/meter.hpp"
#include "sender/source/chunk_reader.hpp"

namespace ptx::sender {

/// Gives the same bytes each time it is asked, or throws.
class ObjectBody {
 public:
  virtual ~ObjectBody() = default;

  [[nodiscard]] virtual std::uint64_t size() const = 0;
  /// At least one byte from `offset`, which is below size(). They last until the next call.
  virtual ByteView read(std::uint64_t offset) = 0;
  virtual std::uint32_t crc32c() = 0;

  /// Call before reading on from `offset`, and before connecting, since it may take long.
  virtual void continue_at(std::uint64_t /*offset*/) {}
  /// The connection has taken `size` more bytes.
  virtual void count_sent(std::size_t /*size*/) {}
  /// The bytes that were sent arrived damaged.
  virtual void count_damaged() {}
};

class MemoryBody final : public ObjectBody {
 public:
  explicit MemoryBody(Bytes bytes) : bytes_(std::move(bytes)) {}

  [[nodiscard]] std::uint64_t size() const override { return bytes_.size(); }
  ByteView read(std::uint64_t offset) override { return ByteView(bytes_).subspan(offset); }
  std::uint32_t crc32c() override;

 private:
  Bytes bytes_;
};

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

/// One version of a source file. It is checksummed as it is read, so a plain upload reads it once. Throws Unreadable.
class FileBody final : public ObjectBody {
 public:
  FileBody(std::shared_ptr<SourceFile> file, std::uint32_t chunk_size, Clock& clock, const Stop& stop,
           RoundProgress& progress);
  /// Counts the file as done.
  ~FileBody() override;

  [[nodiscard]] std::uint64_t size() const override { return file_->listed().size; }
  ByteView read(std::uint64_t offset) override;
  std::uint32_t crc32c() override;
  std::vector<Hash> hashes();

  void continue_at(std::uint64_t offset) override;
  void count_sent(std::size_t size) override;
  void count_damaged() override { progress_.meter().count_repaired(size()); }
  /// Reads it through, as progress of its own, ahead of a comparison.
  void check();
  /// How many bytes at its start have not been sent since it was made.
  [[nodiscard]] std::uint64_t unsent() const { return std::min(first_sent_, size()); }

 private:
  void checksum_up_to(std::uint64_t offset);

  std::shared_ptr<SourceFile> file_;
  std::uint32_t chunk_size_;
  ChunkReader reader_;
  RoundProgress& progress_;

  ByteView chunk_;  ///< The one that was read last.
  std::uint64_t chunk_start_ = 0;
  std::uint64_t checksummed_ = 0;
  std::uint32_t crc_ = 0;

  std::uint64_t position_ = 0;
  std::uint64_t furthest_ = 0;
  std::uint64_t first_sent_ = UINT64_MAX;
};

}  // namespace ptx::sender
