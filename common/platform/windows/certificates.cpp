// Windows fetches many of its roots only when a chain needs them, so a copy of those that it has now would lack some.
// It therefore judges each chain itself. libcurl checks the server's name afterwards, as always.
#include "common/platform/certificates.hpp"

#include <wincrypt.h>
// After wincrypt.h, some of whose names it takes back.
#include <openssl/ssl.h>

#include <memory>
#include <string>

namespace ptx::platform {
namespace {

using Certificate = std::unique_ptr<const CERT_CONTEXT, decltype(&::CertFreeCertificateContext)>;

Certificate add_to(HCERTSTORE store, const X509* certificate) {
  unsigned char* encoded = nullptr;
  const int size = i2d_X509(certificate, &encoded);
  const CERT_CONTEXT* added = nullptr;
  if (size > 0)
    ::CertAddEncodedCertificateToStore(store, X509_ASN_ENCODING, encoded, size, CERT_STORE_ADD_ALWAYS, &added);
  OPENSSL_free(encoded);
  return {added, ::CertFreeCertificateContext};
}

bool is_trusted_as_server(const CERT_CONTEXT& certificate) {
  std::string purpose = szOID_PKIX_KP_SERVER_AUTH;
  char* purposes = purpose.data();
  CERT_CHAIN_PARA wanted{.cbSize = sizeof wanted, .RequestedUsage = {USAGE_MATCH_TYPE_AND, {1, &purposes}}};
  const CERT_CHAIN_CONTEXT* chain = nullptr;
  if (::CertGetCertificateChain(nullptr, &certificate, nullptr, certificate.hCertStore, &wanted, 0, nullptr, &chain) ==
      FALSE) {
    return false;
  }
  CERT_CHAIN_POLICY_PARA policy{.cbSize = sizeof policy};
  CERT_CHAIN_POLICY_STATUS verdict{.cbSize = sizeof verdict};
  const bool is_trusted =
      chain->TrustStatus.dwErrorStatus == CERT_TRUST_NO_ERROR &&
      ::CertVerifyCertificateChainPolicy(CERT_CHAIN_POLICY_SSL, chain, &policy, &verdict) != FALSE &&
      verdict.dwError == 0;
  ::CertFreeCertificateChain(chain);
  return is_trusted;
}

int verify_chain(X509_STORE_CTX* presented, void* /*unused*/) {
  HCERTSTORE store = ::CertOpenStore(CERT_STORE_PROV_MEMORY, 0, 0, 0, nullptr);
  const STACK_OF(X509)* others = X509_STORE_CTX_get0_untrusted(presented);
  for (int i = 0; i < sk_X509_num(others); ++i) add_to(store, sk_X509_value(others, i));
  const Certificate server = add_to(store, X509_STORE_CTX_get0_cert(presented));
  const bool is_trusted = server && is_trusted_as_server(*server);
  ::CertCloseStore(store, 0);  // It lasts as long as `server`.
  X509_STORE_CTX_set_error(presented, is_trusted ? X509_V_OK : X509_V_ERR_CERT_UNTRUSTED);
  return is_trusted ? 1 : 0;
}

CURLcode leave_chains_to_windows(CURL* /*transfer*/, void* context, void* /*unused*/) {
  SSL_CTX_set_cert_verify_callback(static_cast<SSL_CTX*>(context), verify_chain, nullptr);
  return CURLE_OK;
}

}  // namespace

void trust_system_certificates(CURL* transfer) {
  curl_easy_setopt(transfer, CURLOPT_SSL_CTX_FUNCTION, leave_chains_to_windows);
}

}  // namespace ptx::platform
