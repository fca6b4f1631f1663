// Thin wrappers over OpenSSL.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "common/base/bytes.hpp"

struct evp_cipher_ctx_st;
struct evp_md_ctx_st;

namespace ptx::crypto {

using Key = std::array<std::uint8_t, 32>;
using Nonce = std::array<std::uint8_t, 12>;
using Digest = std::array<std::uint8_t, 32>;
inline constexpr std::size_t kTagBytes = 16;

void fill_random(MutableByteView bytes);

template <typename Array>
Array random() {
  Array bytes;
  fill_random(bytes);
  return bytes;
}

/// HKDF-SHA256.
Key derive(ByteView secret, ByteView salt, std::string_view info);

/// HMAC-SHA256.
Digest authenticate(ByteView key, ByteView message);

/// Standard, padded base64.
std::string to_base64(ByteView bytes);
std::optional<Bytes> from_base64(std::string_view text);

/// A hash of bytes that come in pieces. The size of its digest says which one it is.
template <std::size_t Size>
class Hasher {
 public:
  Hasher();
  void update(ByteView bytes);
  /// Call once.
  std::array<std::uint8_t, Size> finish();

  static std::array<std::uint8_t, Size> of(ByteView bytes) {
    Hasher hasher;
    hasher.update(bytes);
    return hasher.finish();
  }

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

using Sha256 = Hasher<32>;
/// Only to compare with what a store gives. They tell files apart unless somebody has made them collide.
using Sha1 = Hasher<20>;
using Md5 = Hasher<16>;

/// AES-256-GCM under one key. One thread at a time.
class Cipher {
 public:
  explicit Cipher(const Key& key);

  /// Encrypts `head` and `body` as one message into `sealed`, which is as long as both and a tag.
  void seal(const Nonce& nonce, ByteView head, ByteView body, MutableByteView sealed);
  /// Decrypts in place. Returns the message, or nothing if it is not authentic.
  std::optional<ByteView> open(const Nonce& nonce, MutableByteView sealed);

 private:
  std::unique_ptr<evp_cipher_ctx_st, void (*)(evp_cipher_ctx_st*)> context_;
};

}  // namespace ptx::crypto
