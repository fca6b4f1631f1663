#pragma once

#define ZLIB_CONST
#include <zlib.h>

#include <functional>
#include <new>

#include "common/base/binary.hpp"
#include "common/base/stop.hpp"

namespace ptx::receiver {

/// Unpacks one gzip stream after another. Throws Malformed.
class Gunzip {
 public:
  using Sink = std::function<void(std::uint64_t offset, ByteView)>;

  Gunzip(Sink sink, const Stop& stop) : sink_(std::move(sink)), stop_(stop) {
    constexpr int kGzipOnly = 16 + MAX_WBITS;
    if (inflateInit2(&stream_, kGzipOnly) != Z_OK) throw std::bad_alloc();
  }
  ~Gunzip() { inflateEnd(&stream_); }
  Gunzip(const Gunzip&) = delete;
  Gunzip& operator=(const Gunzip&) = delete;

  void feed(ByteView packed) {
    stream_.next_in = packed.data();
    stream_.avail_in = static_cast<uInt>(packed.size());
    do {
      stop_.check();
      if (ended_) inflateReset(&stream_);
      stream_.next_out = buffer_.data();
      stream_.avail_out = static_cast<uInt>(buffer_.size());
      const int status = inflate(&stream_, Z_NO_FLUSH);
      if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) refuse();
      ended_ = status == Z_STREAM_END;
      const std::size_t size = buffer_.size() - stream_.avail_out;
      sink_(written_, {buffer_.data(), size});
      written_ += size;
    } while (stream_.avail_in != 0 || (stream_.avail_out == 0 && !ended_));
  }

  /// Returns the unpacked size.
  [[nodiscard]] std::uint64_t finish() const {
    if (!ended_) refuse();
    return written_;
  }

 private:
  [[noreturn]] static void refuse() { throw Malformed("its Content-Encoding says gzip, but it cannot be unpacked"); }

  Sink sink_;
  const Stop& stop_;
  z_stream stream_{};
  Bytes buffer_ = Bytes(256 * kKiB);
  std::uint64_t written_ = 0;
  bool ended_ = false;
};

}  // namespace ptx::receiver
