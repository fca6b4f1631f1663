#include "common/crypto/primitives.hpp"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>

#include "common/base/text.hpp"

namespace ptx::crypto {
namespace {

void require(bool succeeded, std::string_view operation) {
  if (!succeeded) throw Error(ErrorKind::usage, cat("OpenSSL cannot do ", operation, ". Check its configuration"));
}

int length_of(ByteView bytes) { return static_cast<int>(bytes.size()); }

}  // namespace

void fill_random(MutableByteView bytes) { require(RAND_bytes(bytes.data(), length_of(bytes)) == 1, "random bytes"); }

Key derive(ByteView secret, ByteView salt, std::string_view info) {
  const std::unique_ptr<EVP_PKEY_CTX, decltype(&EVP_PKEY_CTX_free)> owner(EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, nullptr),
                                                                          EVP_PKEY_CTX_free);
  EVP_PKEY_CTX* context = owner.get();
  Key key;
  std::size_t size = key.size();
  require(context != nullptr && EVP_PKEY_derive_init(context) == 1 &&
              EVP_PKEY_CTX_set_hkdf_md(context, EVP_sha256()) == 1 &&
              EVP_PKEY_CTX_set1_hkdf_key(context, secret.data(), length_of(secret)) == 1 &&
              (salt.empty() || EVP_PKEY_CTX_set1_hkdf_salt(context, salt.data(), length_of(salt)) == 1) &&
              EVP_PKEY_CTX_add1_hkdf_info(context, bytes_of(info).data(), length_of(bytes_of(info))) == 1 &&
              EVP_PKEY_derive(context, key.data(), &size) == 1,
          "HKDF-SHA256");
  return key;
}

Digest authenticate(ByteView key, ByteView message) {
  Digest digest;
  require(
      HMAC(EVP_sha256(), key.data(), length_of(key), message.data(), message.size(), digest.data(), nullptr) != nullptr,
      "HMAC-SHA256");
  return digest;
}

std::string to_base64(ByteView bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), bytes.data(), length_of(bytes)));
  return text;
}

std::optional<Bytes> from_base64(std::string_view text) {
  if (text.empty()) return Bytes();
  if (text.size() % 4 != 0) return std::nullopt;
  Bytes bytes(text.size() / 4 * 3);
  if (EVP_DecodeBlock(bytes.data(), bytes_of(text).data(), length_of(bytes_of(text))) < 0) return std::nullopt;
  bytes.resize(bytes.size() - (text.ends_with("=") ? 1 : 0) - (text.ends_with("==") ? 1 : 0));
  // OpenSSL passes over spaces and stray padding; this does not.
  if (to_base64(bytes) != text) return std::nullopt;
  return bytes;
}

template <std::size_t Size>
Hasher<Size>::Hasher() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  const EVP_MD* algorithm = EVP_sha256();
  if constexpr (std::is_same_v<Hasher, Md5>) algorithm = EVP_md5();
  if constexpr (std::is_same_v<Hasher, Sha1>) algorithm = EVP_sha1();
  require(context_ && EVP_DigestInit_ex(context_.get(), algorithm, nullptr) == 1, "hashing");
}

template <std::size_t Size>
void Hasher<Size>::update(ByteView bytes) {
  require(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1, "hashing");
}

template <std::size_t Size>
std::array<std::uint8_t, Size> Hasher<Size>::finish() {
  std::array<std::uint8_t, Size> digest;
  require(EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr) == 1, "hashing");
  return digest;
}

template class Hasher<16>;
template class Hasher<20>;
template class Hasher<32>;

Cipher::Cipher(const Key& key) : context_(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free) {
  require(context_ && EVP_EncryptInit_ex(context_.get(), EVP_aes_256_gcm(), nullptr, key.data(), nullptr) == 1,
          "AES-256-GCM");
}

void Cipher::seal(const Nonce& nonce, ByteView head, ByteView body, MutableByteView sealed) {
  EVP_CIPHER_CTX* context = context_.get();
  std::uint8_t* tag = sealed.last(kTagBytes).data();
  int written = 0;
  const auto encrypt = [&](ByteView part, std::size_t at) {
    return part.empty() || EVP_EncryptUpdate(context, &sealed[at], &written, part.data(), length_of(part)) == 1;
  };
  require(EVP_EncryptInit_ex(context, nullptr, nullptr, nullptr, nonce.data()) == 1 && encrypt(head, 0) &&
              encrypt(body, head.size()) && EVP_EncryptFinal_ex(context, tag, &written) == 1 &&
              EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_GET_TAG, kTagBytes, tag) == 1,
          "AES-256-GCM");
}

std::optional<ByteView> Cipher::open(const Nonce& nonce, MutableByteView sealed) {
  if (sealed.size() < kTagBytes) return std::nullopt;
  EVP_CIPHER_CTX* context = context_.get();
  const MutableByteView message = sealed.first(sealed.size() - kTagBytes);
  std::uint8_t* tag = sealed.last(kTagBytes).data();
  int written = 0;
  require(EVP_DecryptInit_ex(context, nullptr, nullptr, nullptr, nonce.data()) == 1 &&
              EVP_DecryptUpdate(context, message.data(), &written, message.data(), length_of(message)) == 1 &&
              EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_SET_TAG, kTagBytes, tag) == 1,
          "AES-256-GCM");
  if (EVP_DecryptFinal_ex(context, tag, &written) != 1) return std::nullopt;
  return message;
}

}  // namespace ptx::crypto
