#include "receiver/sources/store_check.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <new>

#include "common/base/binary.hpp"
#include "common/checkpoint/file_contents.hpp"
#include "common/store/compare.hpp"
#include "common/store/crc32c.hpp"

namespace ptx::receiver {
namespace {

constexpr std::size_t kBlockBytes = 256 * kKiB;
constexpr std::size_t kGzipTrailerBytes = 8;

/// Returns the file's length.
std::uint64_t for_each_block(const fs::File& file, Meter& meter, const Stop& stop,
                             const std::function<void(ByteView)>& visit) {
  Bytes buffer(std::min<std::uint64_t>(kBlockBytes, file.status().size + 1));
  for (std::uint64_t offset = 0;;) {
    stop.check();
    const std::size_t size = file.read_at(offset, buffer);
    if (size == 0) return offset;
    visit({buffer.data(), size});
    meter.note_progress();
    offset += size;
  }
}

/// Unpacks one gzip stream after another.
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
  [[noreturn]] static void refuse() {
    throw Malformed("its object is labelled as gzip but cannot be unpacked; clear its Content-Encoding");
  }

  Sink sink_;
  const Stop& stop_;
  z_stream stream_{};
  Bytes buffer_ = Bytes(kBlockBytes);
  std::uint64_t written_ = 0;
  bool ended_ = false;
};

}  // namespace

bool ObjectCheck::matches(const fs::File& file, Doubt doubt, const Stop& stop) const {
  if (file.status().size != object_.size) return false;
  std::uint32_t crc = 0;
  const auto add = [&](ByteView block) { crc = store::crc32c(block, crc); };
  if (object_.crc32c) {
    if (for_each_block(file, store_.session().meter(), stop, add) != object_.size || crc != object_.crc32c)
      return false;
    if (doubt == Doubt::damage) return true;
  }
  const checkpoint::Contents contents{object_.size, checkpoint::contents_of(file).read};
  Bytes block;
  return store::has_same_bytes(
      store_, object_, [&](std::uint64_t offset) { return ByteView(block = contents.slice(offset, kBlockBytes)); },
      stop);
}

void ObjectCheck::unpack(const fs::File& packed, const fs::File& into, const Stop& stop) const {
  Gunzip gunzip([&](std::uint64_t offset, ByteView bytes) { into.write_at(offset, bytes); }, stop);
  for_each_block(packed, store_.session().meter(), stop, [&](ByteView block) { gunzip.feed(block); });
  into.truncate(gunzip.finish());
}

bool ObjectCheck::matches_unpacked(const fs::File& file, const Stop& stop) const {
  if (object_.size < kGzipTrailerBytes) return false;
  Bytes trailer;
  store::read_range(
      store_,
      {&object_, object_.size - kGzipTrailerBytes, object_.size, [&](ByteView bytes) { append(trailer, bytes); }},
      stop);

  uLong crc = 0;
  const std::uint64_t size = for_each_block(file, store_.session().meter(), stop,
                                            [&](ByteView block) { crc = crc32_z(crc, block.data(), block.size()); });
  Bytes expected;
  for (const std::uint64_t field : {std::uint64_t{crc}, size}) {
    for (const unsigned shift : {0U, 8U, 16U, 24U}) expected.push_back(static_cast<std::uint8_t>(field >> shift));
  }
  bool same = trailer == expected;
  if (!same) return false;
  const checkpoint::Contents contents = checkpoint::contents_of(file);
  Gunzip gunzip([&](std::uint64_t offset,
                    ByteView bytes) { same = same && text_of(contents.slice(offset, bytes.size())) == text_of(bytes); },
                stop);
  try {
    store::read_range(store_, {&object_, 0, object_.size, [&](ByteView packed) { gunzip.feed(packed); }}, stop);
    return gunzip.finish() == size && same;
  } catch (const Malformed&) {
    return false;
  }
}

}  // namespace ptx::receiver
