#include "receiver/extract/archive_bytes.hpp"

#include <archive.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "common/base/text.hpp"
#include "receiver/extract/libarchive_input.hpp"

namespace ptx::receiver {
namespace {

constexpr std::size_t kBufferBytes = 256 * kKiB;
constexpr std::string_view kGzipStart = "\x1F\x8B";
constexpr std::string_view kBzip2Start = "BZh";

/// The file as it is.
class Stored : public ArchiveBytes {
 public:
  explicit Stored(JoinedFile& file) : file_(file), buffer_(std::min<std::uint64_t>(kBufferBytes, file.size())) {}

  ByteView next() override { return fill() ? std::exchange(unread_, {}) : MutableByteView(); }
  [[nodiscard]] std::uint64_t offset() const override { return offset_; }
  [[nodiscard]] std::uint64_t stray_bytes() const override { return file_.size() - offset_ + unread_.size(); }

 protected:
  /// Returns false at the end of the file.
  bool fill() {
    if (unread_.empty()) {
      unread_ = {buffer_.data(), file_.read_at(offset_, buffer_)};
      offset_ += unread_.size();
    }
    return !unread_.empty();
  }
  /// Returns whether what is left of the file begins as `start` does, after the zeros that bsdtar writes to a pipe.
  bool find_stream(std::string_view start) {
    while (fill() && unread_.front() == 0) {
      const auto end = std::find_if(unread_.begin(), unread_.end(), [](std::uint8_t byte) { return byte != 0; });
      unread_ = unread_.subspan(end - unread_.begin());
    }
    return !unread_.empty() && start.starts_with(text_of(unread_).substr(0, start.size()));
  }
  void seek(std::uint64_t offset) {
    offset_ = offset;
    unread_ = {};
  }
  MutableByteView& unread() { return unread_; }

 private:
  JoinedFile& file_;
  Bytes buffer_;
  std::uint64_t offset_ = 0;
  MutableByteView unread_;
};

/// A row of compressed frames, for a library that reads a frame's last byte only after all of its bytes are out.
class Frames : public Stored {
 public:
  /// Whatever does not begin with `start` is no frame.
  Frames(JoinedFile& file, std::string_view start) : Stored(file), start_(start) {}

  ByteView next() final {
    while (in_frame_ ? fill() : find_stream(start_)) {
      MutableByteView room(output_);
      in_frame_ = !decode_some(unread(), room);
      if (room.size() != output_.size()) return {output_.data(), output_.size() - room.size()};
    }
    if (in_frame_) throw CutShort();
    return {};
  }

 private:
  /// Takes from the front of both. Returns whether a frame has ended.
  virtual bool decode_some(MutableByteView& input, MutableByteView& room) = 0;

  std::string_view start_;
  Bytes output_ = Bytes(kBufferBytes);
  bool in_frame_ = false;
};

/// libarchive's own gzip filter checks neither CRC nor length.
class Gzip final : public Frames {
 public:
  explicit Gzip(JoinedFile& file) : Frames(file, kGzipStart) {
    constexpr int kGzipOnly = 16 + MAX_WBITS;
    if (inflateInit2(&stream_, kGzipOnly) != Z_OK) throw std::bad_alloc();
  }
  ~Gzip() override { inflateEnd(&stream_); }
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;

 private:
  bool decode_some(MutableByteView& input, MutableByteView& room) override {
    stream_.next_in = input.data();
    stream_.avail_in = static_cast<uInt>(input.size());
    stream_.next_out = room.data();
    stream_.avail_out = static_cast<uInt>(room.size());
    const int code = inflate(&stream_, Z_NO_FLUSH);
    if (code == Z_MEM_ERROR) throw std::bad_alloc();
    if (code != Z_OK && code != Z_STREAM_END) {
      throw Malformed(cat("its gzip data is corrupt (", stream_.msg != nullptr ? stream_.msg : zError(code), ")"));
    }
    input = input.last(stream_.avail_in);
    room = room.last(stream_.avail_out);
    if (code == Z_STREAM_END) inflateReset(&stream_);
    return code == Z_STREAM_END;
  }

  z_stream stream_{};
};

/// libarchive's own zstd filter refuses bsdtar's padding, and the windows of `zstd --long=31`.
class Zstd final : public Frames {
 public:
  explicit Zstd(JoinedFile& file) : Frames(file, ""), context_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
    if (!context_) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
  }

 private:
  bool decode_some(MutableByteView& input, MutableByteView& room) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{room.data(), room.size(), 0};
    const std::size_t code = ZSTD_decompressStream(context_.get(), &to, &from);
    if (ZSTD_isError(code) != 0) throw Malformed(cat("its zstd data is corrupt (", ZSTD_getErrorName(code), ")"));
    input = input.subspan(from.pos);
    room = room.subspan(to.pos);
    return code == 0;
  }

  std::unique_ptr<ZSTD_DCtx, std::size_t (*)(ZSTD_DCtx*)> context_;
};

/// Through one of libarchive's filters.
class Filtered final : public Stored {
 public:
  Filtered(JoinedFile& file, std::string_view name, int (*support_filter)(archive*))
      : Stored(file), input_(cat("its ", name, " data is cut short or corrupt"), [this] { return Stored::next(); }) {
    // Anything else means that it would start another program.
    if (support_filter(input_.get()) != ARCHIVE_OK) {
      throw Malformed(cat("this ptx was built with a libarchive that lacks ", name, ". Unpack it with tar"));
    }
    input_.check(archive_read_support_format_raw(input_.get()));
    input_.check(input_.open());
    archive_entry* header = nullptr;
    input_.check(archive_read_next_header(input_.get(), &header));
  }

  ByteView next() override {
    const void* bytes = nullptr;
    std::size_t size = 0;
    la_int64_t position = 0;
    const int code = archive_read_data_block(input_.get(), &bytes, &size, &position);
    if (code != ARCHIVE_EOF) {
      input_.check(code);
      return {static_cast<const std::uint8_t*>(bytes), size};
    }
    input_.rethrow();
    // The bzip2 filter stops in silence at a stream that is cut in its first bytes.
    seek(archive_filter_bytes(input_.get(), -1));
    if (find_stream(kBzip2Start)) throw CutShort();
    return {};
  }

 private:
  LibarchiveInput input_;
};

}  // namespace

Signature signature_of(JoinedFile& file) {
  using namespace std::string_view_literals;
  static constexpr auto kSignatures = std::to_array<std::pair<std::string_view, Signature>>({
      {"\x1F\x8B\x08", Signature::gzip},
      {"\x28\xB5\x2F\xFD", Signature::zstd},
      {"\x50\x2A\x4D\x18", Signature::zstd},  // pzstd starts with a frame to skip.
      {"\xFD\x37zXZ\0"sv, Signature::xz},
      {"PK\x03\x04", Signature::zip},
      {"PK\x05\x06", Signature::zip},
      {"PK\x07\x08", Signature::other_archive},  // A volume of `zip -s`.
      {"7z\xBC\xAF\x27\x1C", Signature::other_archive},
      {"Rar!\x1A\x07", Signature::other_archive},
      {"\x04\x22\x4D\x18", Signature::other_archive},  // lz4
      {"\x80\x02", Signature::pickle},
      {"\x80\x03", Signature::pickle},
      {"\x80\x04", Signature::pickle},
      {"\x80\x05", Signature::pickle},
  });
  std::array<std::uint8_t, kTarSignatureEnd> bytes{};
  const std::string_view head = text_of({bytes.data(), file.read_at(0, bytes)});
  if (head.starts_with(kBzip2Start) && head.substr(0, 10).ends_with("1AY&SY")) return Signature::bzip2;
  const auto* found = std::find_if(kSignatures.begin(), kSignatures.end(),
                                   [&](const auto& signature) { return head.starts_with(signature.first); });
  if (found != kSignatures.end()) return found->second;
  // A zip is read from its end, so anything may come before it.
  const bool is_tar = head.ends_with(kTarSignature);
  return !is_tar && ascii_lower(file.paths().front()).ends_with(".zip") ? Signature::late_zip : Signature::none;
}

std::unique_ptr<ArchiveBytes> ArchiveBytes::open(JoinedFile& file) {
  switch (signature_of(file)) {
    case Signature::gzip:
      return std::make_unique<Gzip>(file);
    case Signature::zstd:
      return std::make_unique<Zstd>(file);
    case Signature::xz:
      return std::make_unique<Filtered>(file, "xz", archive_read_support_filter_xz);
    case Signature::bzip2:
      return std::make_unique<Filtered>(file, "bzip2", archive_read_support_filter_bzip2);
    default:
      return std::make_unique<Stored>(file);
  }
}

}  // namespace ptx::receiver
