#include "common/store/google/jwt.hpp"

#include <openssl/evp.h>
#include <openssl/pem.h>

#include <algorithm>
#include <memory>

#include "common/base/text.hpp"
#include "common/crypto/primitives.hpp"

namespace ptx::store::google {
namespace {

using PrivateKey = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;

std::string to_base64url(ByteView bytes) {
  std::string text = crypto::to_base64(bytes);
  std::replace(text.begin(), text.end(), '+', '-');
  std::replace(text.begin(), text.end(), '/', '_');
  return text.substr(0, text.find('='));
}

PrivateKey read_key(const std::string& pem) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(BIO_new_mem_buf(pem.c_str(), -1), BIO_free);
  std::string passphrase;  // Without one, OpenSSL would prompt for an encrypted key's.
  return {PEM_read_bio_PrivateKey(input.get(), nullptr, nullptr, passphrase.data()), EVP_PKEY_free};
}

}  // namespace

std::optional<std::string> sign_assertion(const KeyFile& key, std::string_view scope,
                                          std::chrono::system_clock::time_point now) {
  const PrivateKey rsa = read_key(key.private_key);
  if (!rsa || EVP_PKEY_is_a(rsa.get(), "RSA") != 1) return std::nullopt;

  const std::string message =
      cat(to_base64url(bytes_of(jwt_header(key))), '.', to_base64url(bytes_of(jwt_claims(key, scope, now))));
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  Bytes signature(EVP_PKEY_get_size(rsa.get()));
  std::size_t size = signature.size();
  if (!context || EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, rsa.get()) != 1 ||
      EVP_DigestSign(context.get(), signature.data(), &size, bytes_of(message).data(), message.size()) != 1) {
    return std::nullopt;
  }
  return cat(message, '.', to_base64url({signature.data(), size}));
}

}  // namespace ptx::store::google
