// A reply as a byte stream: a salt, then frames that are each counted and sealed.
#pragma once

#include <functional>
#include <optional>

#include "common/wire/frame.hpp"

namespace ptx::wire {

using Salt = std::array<std::uint8_t, 16>;

/// Throws ErrorKind::link, for a reply that lost something that it cannot do without.
[[noreturn]] void reject_damaged_reply();

/// Turns frames into a reply's bytes.
class ReplyWriter {
 public:
  /// `salt` must be fresh: a replayed request may be answered with other bytes, which need another key.
  ReplyWriter(const crypto::Code& code, const RequestId& request, const Salt& salt = crypto::random<Salt>());

  void add(const Frame& frame);
  /// What has been added since the last clear().
  [[nodiscard]] ByteView pending() const { return {buffer_.data(), used_}; }
  void clear() { used_ = 0; }

 private:
  crypto::Cipher cipher_;
  std::uint64_t frames_ = 0;
  Bytes head_;
  Bytes buffer_;
  std::size_t used_ = 0;
};

/// Turns untrusted bytes back into authentic frames, in memory bounded by one frame.
class ReplyReader {
 public:
  /// No frame may be much longer than `chunk_size` or a listing's piece.
  ReplyReader(const crypto::Code& code, const RequestId& request, std::uint32_t chunk_size);

  /// Calls `take` with each frame that `bytes` complete, apart from End and KeepAlive. A frame that fails its check is
  /// passed over, so one flipped bit costs one frame. Throws ErrorKind::link once the stream is past saving, and
  /// Malformed for an authentic frame that makes no sense.
  void feed(ByteView bytes, const std::function<void(const Frame&)>& take);

  [[nodiscard]] bool ended() const { return ended_; }
  /// The size of the frames that were passed over.
  [[nodiscard]] std::uint64_t damaged_bytes() const { return damaged_bytes_; }

 private:
  enum class Field { salt, length, frame };

  void expect(Field part, std::size_t size);
  void take_length(ByteView field);
  void take_frame(MutableByteView sealed, const std::function<void(const Frame&)>& take);

  const crypto::Code& code_;
  RequestId request_;
  std::size_t most_frame_bytes_;
  std::optional<crypto::Cipher> cipher_;
  Field part_ = Field::salt;
  Bytes buffer_;
  std::size_t needed_ = 0;
  std::size_t filled_ = 0;
  std::uint64_t frames_ = 0;
  std::uint64_t damaged_bytes_ = 0;
  bool last_was_damaged_ = false;
  bool ended_ = false;
};

}  // namespace ptx::wire
