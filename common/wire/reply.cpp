#include "common/wire/reply.hpp"

#include <algorithm>

#include "common/base/little_endian.hpp"
#include "ptx/ptx.hpp"

namespace ptx::wire {
namespace {

constexpr std::size_t kLengthBytes = 4;
constexpr std::size_t kFrameAllowance = 1024;

crypto::Key reply_key(const crypto::Code& code, const RequestId& request, ByteView salt) {
  Bytes both(request.size() + salt.size());
  std::copy(salt.begin(), salt.end(), std::copy(request.begin(), request.end(), both.begin()));
  return code.derive("reply", both);
}

crypto::Nonce nonce_of(std::uint64_t frame) {
  crypto::Nonce nonce;
  store_little_endian(frame, nonce);
  return nonce;
}

}  // namespace

void reject_damaged_reply() { throw Error(ErrorKind::link, "a reply was damaged on the way"); }

ReplyWriter::ReplyWriter(const crypto::Code& code, const RequestId& request, const Salt& salt)
    : cipher_(reply_key(code, request, salt)), buffer_(salt.begin(), salt.end()), used_(salt.size()) {}

void ReplyWriter::add(const Frame& frame) {
  head_.clear();
  const ByteView bulk = encode(frame, head_);
  const std::size_t sealed_size = head_.size() + bulk.size() + crypto::kTagBytes;
  buffer_.resize(std::max(buffer_.size(), used_ + kLengthBytes + sealed_size));
  const MutableByteView out = MutableByteView(buffer_).subspan(used_, kLengthBytes + sealed_size);
  store_little_endian(sealed_size, out.first(kLengthBytes));
  cipher_.seal(nonce_of(frames_++), head_, bulk, out.last(sealed_size));
  used_ += out.size();
}

ReplyReader::ReplyReader(const crypto::Code& code, const RequestId& request, std::uint32_t chunk_size)
    : code_(code),
      request_(request),
      most_frame_bytes_(std::max<std::size_t>(chunk_size, kListingPieceBytes) + kFrameAllowance) {
  expect(Field::salt, sizeof(Salt));
}

void ReplyReader::expect(Field part, std::size_t size) {
  part_ = part;
  needed_ = size;
  filled_ = 0;
  buffer_.resize(std::max(buffer_.size(), size));
}

void ReplyReader::feed(ByteView bytes, const std::function<void(const Frame&)>& take) {
  while (!bytes.empty() && !ended_) {
    const std::size_t size = std::min(bytes.size(), needed_ - filled_);
    std::copy_n(bytes.data(), size, &buffer_[filled_]);
    bytes = bytes.subspan(size);
    filled_ += size;
    if (filled_ < needed_) return;

    const MutableByteView field(buffer_.data(), needed_);
    if (part_ == Field::length) {
      take_length(field);
      continue;
    }
    if (part_ == Field::salt) {
      cipher_.emplace(reply_key(code_, request_, field));
    } else {
      take_frame(field, take);
    }
    expect(Field::length, kLengthBytes);
  }
}

void ReplyReader::take_length(ByteView field) {
  const std::size_t length = little_endian(field, 0, kLengthBytes);
  if (length <= crypto::kTagBytes || length > most_frame_bytes_) reject_damaged_reply();
  expect(Field::frame, length);
}

void ReplyReader::take_frame(MutableByteView sealed, const std::function<void(const Frame&)>& take) {
  const std::optional<ByteView> plain = cipher_->open(nonce_of(frames_++), sealed);
  if (!plain) {
    damaged_bytes_ += sealed.size();
    // Two in a row means that the framing itself is lost.
    if (last_was_damaged_) reject_damaged_reply();
    last_was_damaged_ = true;
    return;
  }
  last_was_damaged_ = false;
  const Frame frame = decode_frame(*plain);
  ended_ = std::holds_alternative<End>(frame);
  if (!ended_ && !std::holds_alternative<KeepAlive>(frame)) take(frame);
}

}  // namespace ptx::wire
