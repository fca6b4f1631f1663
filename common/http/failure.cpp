#include "common/http/failure.hpp"

#include "common/base/environment.hpp"
#include "common/base/text.hpp"

namespace ptx::http {
namespace {

std::string describe(CURLcode code) {
  switch (code) {
    case CURLE_COULDNT_RESOLVE_HOST:
      return "the server's name is not known";
    case CURLE_COULDNT_RESOLVE_PROXY:
      return "its name is not known";
    case CURLE_COULDNT_CONNECT:
      return "the connection was refused";
    case CURLE_PARTIAL_FILE:
    case CURLE_GOT_NOTHING:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
    case CURLE_SEND_FAIL_REWIND:
      return "the connection was cut";
    default:
      return curl_easy_strerror(code);
  }
}

}  // namespace

const char* proxy_variable(bool over_tls) {
  // libcurl ignores HTTP_PROXY in capitals.
  for (const char* name :
       {over_tls ? "https_proxy" : "http_proxy", over_tls ? "HTTPS_PROXY" : "http_proxy", "all_proxy", "ALL_PROXY"}) {
    if (!environment(name).empty()) return name;
  }
  return nullptr;
}

Error explain(const Failure& failure) {
  const std::string proxy = failure.proxy == nullptr ? "a proxy" : cat("the proxy in ", failure.proxy);
  const ErrorKind of_set_up = failure.has_worked ? ErrorKind::link : ErrorKind::remote;
  if (failure.proxy_status == 407) {
    return {of_set_up, cat(proxy,
                           " wants a login, or refused the one it got (HTTP 407). Write it as "
                           "http://USER:PASSWORD@HOST:PORT, with any punctuation in the login percent-encoded")};
  }
  if (failure.proxy_status >= 300) {
    return {ErrorKind::link,
            cat(proxy, " will not connect to ", printable(failure.host), " (HTTP ", failure.proxy_status, ')')};
  }
  if (failure.code == CURLE_PEER_FAILED_VERIFICATION || failure.code == CURLE_SSL_CACERT_BADFILE) {
    if (failure.has_worked) return {ErrorKind::link, "a certificate is not trusted; sign in to the network"};
    const bool is_the_proxys = failure.proxy != nullptr && failure.proxy_status == 0;
    return {of_set_up, cat("the certificate of ", is_the_proxys ? proxy : printable(failure.host),
                           " is not trusted. If it has a private CA, name that with --cacert FILE or SSL_CERT_FILE; on "
                           "public Wi-Fi, sign in first")};
  }
  if (failure.code == CURLE_SSL_CONNECT_ERROR && failure.proxy == nullptr && !failure.has_worked) {
    return {ErrorKind::link, cat(describe(failure.code), "; if the server has no TLS, write its address with http://")};
  }
  if (failure.proxy == nullptr) return {ErrorKind::link, describe(failure.code)};
  const bool was_reached = failure.code != CURLE_COULDNT_RESOLVE_PROXY && failure.code != CURLE_COULDNT_CONNECT;
  return {ErrorKind::link, was_reached ? cat(describe(failure.code), ", at or beyond ", proxy)
                                       : cat(proxy, " is out of reach: ", describe(failure.code))};
}

}  // namespace ptx::http
