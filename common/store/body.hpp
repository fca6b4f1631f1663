#pragma once

#include <functional>

#include "common/base/bytes.hpp"

namespace ptx::store {

/// Gives at least one byte from an offset. They last until the next call.
using ReadAt = std::function<ByteView(std::uint64_t offset)>;

/// The bytes of an upload. It gives the same ones each time it is asked, or throws. One thread at a time.
class Body {
 public:
  virtual ~Body() = default;

  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// At least one byte from `offset`, which is below size(). They last until the next call.
  ByteView read(std::uint64_t offset);
  /// Appends a range to `into`.
  void copy(std::uint64_t offset, std::uint64_t size, Bytes& into);
  /// It is worked out as the bytes are read, so an upload that asks for it last reads them once.
  std::uint32_t crc32c();
  [[nodiscard]] ReadAt reader() {
    return [this](std::uint64_t offset) { return read(offset); };
  }

  /// The store holds `done` bytes, or will. Call before connecting, since this may have to read them.
  virtual void continue_at(std::uint64_t done) { checksum_up_to(done); }
  /// The connection has taken `size` more bytes.
  virtual void count_sent(std::size_t /*size*/) {}
  /// So many of the bytes that were sent arrived damaged.
  virtual void count_damaged(std::uint64_t /*size*/) {}

 protected:
  struct Block {
    std::uint64_t start = 0;
    ByteView bytes;
  };

  explicit Body(std::uint64_t size) : size_(size) {}

  /// The block that holds `offset`. Blocks do not overlap.
  virtual Block load(std::uint64_t offset) = 0;
  void checksum_up_to(std::uint64_t offset);
  [[nodiscard]] std::uint64_t checksummed() const { return checksummed_; }

 private:
  std::uint64_t size_;
  Block block_;
  std::uint64_t checksummed_ = 0;
  std::uint32_t crc_ = 0;
};

class MemoryBody final : public Body {
 public:
  explicit MemoryBody(Bytes bytes) : Body(bytes.size()), bytes_(std::move(bytes)) {}

 private:
  Block load(std::uint64_t /*offset*/) override { return {0, bytes_}; }

  Bytes bytes_;
};

}  // namespace ptx::store
