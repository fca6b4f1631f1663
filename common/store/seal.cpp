#include "common/store/seal.hpp"

#include <algorithm>

#include "common/base/text.hpp"

namespace ptx::store {
namespace {

std::array<std::uint8_t, 4> four_bytes_of(std::uint32_t value) {
  std::array<std::uint8_t, 4> bytes{};
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::uint8_t>(value >> (24 - 8 * i));
  return bytes;
}

template <typename Array>
Array start_of(ByteView bytes) {
  Array start;
  std::copy_n(bytes.begin(), start.size(), start.begin());
  return start;
}

}  // namespace

Box::Box(const crypto::Key& root, std::string_view purpose, ByteView salt)
    : nonce_key_(crypto::derive(root, salt, cat(purpose, " nonce"))),
      cipher_(crypto::derive(root, salt, cat(purpose, " key"))) {}

void Box::seal(ByteView message, Bytes& sealed) {
  const auto nonce = start_of<crypto::Nonce>(crypto::authenticate(nonce_key_, message));
  sealed.resize(message.size() + kOverhead);
  std::copy(nonce.begin(), nonce.end(), sealed.begin());
  cipher_.seal(nonce, {}, message, MutableByteView(sealed).subspan(nonce.size()));
}

std::optional<ByteView> Box::open(MutableByteView sealed) {
  if (sealed.size() < kOverhead) return std::nullopt;
  return cipher_.open(start_of<crypto::Nonce>(sealed), sealed.subspan(sizeof(crypto::Nonce)));
}

Hash Seal::disguise(ByteView description) const {
  return start_of<Hash>(crypto::authenticate(crypto::derive(root_, {}, "name"), description));
}

ByteView Frames::seal(std::uint32_t index, codec::Encoded chunk) {
  message_.clear();
  append(message_, four_bytes_of(index));
  message_.push_back(static_cast<std::uint8_t>(chunk.coding));
  append(message_, chunk.bytes);
  box_.seal(message_, frame_);
  return frame_;
}

std::optional<codec::Encoded> Frames::open(std::uint32_t index, MutableByteView frame) {
  const auto place = four_bytes_of(index);
  const std::optional<ByteView> message = frame.size() < kOverhead ? std::nullopt : box_.open(frame);
  if (!message || !std::equal(place.begin(), place.end(), message->begin())) return std::nullopt;
  const auto coding = static_cast<codec::Coding>((*message)[place.size()]);
  if (coding > codec::Coding::planes) return std::nullopt;  // No object depends on another.
  return codec::Encoded{coding, message->subspan(place.size() + 1)};
}

}  // namespace ptx::store
