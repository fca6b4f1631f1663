#include "sender/plain/gzip_stream.hpp"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <utility>

#include "common/base/little_endian.hpp"
#include "common/base/text.hpp"

namespace ptx::sender {
namespace {

/// RFC 1952's header: deflate, no name, no time, made on Unix.
constexpr std::array<std::uint8_t, 10> kHeader{0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 3};
/// An empty deflate block that is marked as the last.
constexpr std::array<std::uint8_t, 2> kLastBlock{3, 0};

/// Makes runs of deflate blocks that stand alone and end on a byte, so that they can be joined.
class Deflater {
 public:
  Bytes deflate(Bytes& input) {
    // What does not compress is stored, at five bytes for each 64 KiB.
    output_.resize(std::max<std::size_t>(output_.size(), input.size() + input.size() / kKiB + kKiB));
    isal_deflate_stateless_init(stream_.get());
    stream_->level = 2;
    stream_->level_buf = tables_.data();
    stream_->level_buf_size = static_cast<std::uint32_t>(tables_.size());
    stream_->flush = FULL_FLUSH;
    stream_->next_in = input.data();
    stream_->avail_in = static_cast<std::uint32_t>(input.size());
    stream_->next_out = output_.data();
    stream_->avail_out = static_cast<std::uint32_t>(output_.size());
    if (const int code = isal_deflate_stateless(stream_.get()); code != COMP_OK) {
      throw Error(ErrorKind::storage, cat("compression failed with code ", code, ". Try --compress never"));
    }
    return {output_.data(), stream_->next_out};
  }

 private:
  std::unique_ptr<isal_zstream> stream_ = std::make_unique<isal_zstream>();
  Bytes tables_ = Bytes(ISAL_DEF_LVL2_DEFAULT);
  Bytes output_;
};

}  // namespace

GzipStream::GzipStream(Stream& source, unsigned threads, const Stop& stop)
    : source_(source), most_ahead_(2 * threads), workers_(stop) {
  for (unsigned i = 0; i < threads; ++i) workers_.spawn([this] { compress_pieces(); });
}

void GzipStream::wake_all() {
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
}

void GzipStream::compress_pieces() {
  const Stop& stop = workers_.stop();
  const Stop::Waker waker(stop, [this] { wake_all(); });
  Deflater deflater;
  Piece raw;
  for (;;) {
    std::unique_lock source_lock(source_mutex_);
    if (source_ended_) return;
    const std::uint64_t number = blocks_begun_++;
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return number < blocks_taken_ + most_ahead_ || stop.requested(); });
    }
    stop.check();
    source_ended_ = true;  // Stays so if the source throws.
    source_ended_ = !source_.next(raw);
    Block block{.is_end = source_ended_};
    source_lock.unlock();

    if (!block.is_end) {
      block.deflated = {deflater.deflate(raw.bytes), raw.file_bytes};
      block.crc = crc32_gzip_refl(0, raw.bytes.data(), raw.bytes.size());
      block.size = raw.bytes.size();
    }
    const std::lock_guard lock(mutex_);
    ready_.emplace(number, std::move(block));
    changed_.notify_all();
  }
}

GzipStream::Block GzipStream::take_block() {
  const Stop& stop = workers_.stop();
  const Stop::Waker waker(stop, [this] { wake_all(); });
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return ready_.contains(blocks_taken_) || stop.requested(); });
  if (stop.requested()) {
    lock.unlock();
    workers_.join();
    stop.check();
  }
  changed_.notify_all();
  return std::move(ready_.extract(blocks_taken_++).mapped());
}

bool GzipStream::next(Piece& piece) {
  if (ended_) return false;
  Block block = take_block();
  piece = std::move(block.deflated);
  crc_ = static_cast<std::uint32_t>(crc32_combine(crc_, block.crc, static_cast<z_off_t>(block.size)));
  size_ += block.size;
  if (!std::exchange(begun_, true)) piece.bytes.insert(piece.bytes.begin(), kHeader.begin(), kHeader.end());
  if (block.is_end) {
    append(piece.bytes, kLastBlock);
    piece.bytes.resize(piece.bytes.size() + 8);
    store_little_endian(size_ << 32U | crc_, MutableByteView(piece.bytes).last(8));
    ended_ = true;
  }
  return true;
}

}  // namespace ptx::sender
