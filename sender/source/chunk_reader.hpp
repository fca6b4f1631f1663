#pragma once

#include <memory>

#include "common/base/clock.hpp"
#include "sender/source/source_file.hpp"

namespace ptx::sender {

/// A file cannot be read as it was listed. The file remembers its trouble.
class Unreadable : public Error {
 public:
  explicit Unreadable(const Trouble& cause) : Error(ErrorKind::storage, cause.problem.text), trouble(cause) {}

  Trouble trouble;
};

/// Reads source files so that two versions never mix. A chunk's hash is learned only while the file's size and times
/// are as listed, and its bytes are given out only if they have that hash. Chunks count from the start of their file.
/// Passing I/O errors are retried, and anything else throws Unreadable. One thread at a time.
class ChunkReader {
 public:
  ChunkReader(Clock& clock, const Stop& stop, std::uint32_t chunk_size)
      : clock_(clock), stop_(stop), chunk_size_(chunk_size) {}

  /// The bytes last until the next call.
  ByteView read(const std::shared_ptr<SourceFile>& file, std::uint32_t chunk);
  /// Reads nothing if the hash is known.
  Hash hash(const std::shared_ptr<SourceFile>& file, std::uint32_t chunk);
  /// Of all its hashes, so of its content.
  Hash fingerprint(const std::shared_ptr<SourceFile>& file);
  /// Learns all the hashes of a log now, though it may be growing, so that its listed length can be sent at leisure.
  void hash_log(const std::shared_ptr<SourceFile>& file);

 private:
  struct Sample {
    ByteView bytes;
    fs::Status status;  ///< Taken after the bytes were read.
  };

  Sample sample(const std::shared_ptr<SourceFile>& file, std::uint32_t chunk);

  Clock& clock_;
  const Stop& stop_;
  std::uint32_t chunk_size_;
  unsigned failures_in_a_row_ = 0;
  Bytes buffer_;
  std::shared_ptr<SourceFile> opened_for_;
  std::shared_ptr<const fs::File> open_;
  SourceFile::Fetch fetch_;
};

}  // namespace ptx::sender
