// Saying why a call failed, and whose fault that is.
#pragma once

#include <curl/curl.h>

#include <string>

#include "ptx/ptx.hpp"

namespace ptx::http {

/// The environment variable from which libcurl takes the proxy for such a URL, unless NO_PROXY applies. Null if none.
const char* proxy_variable(bool over_tls);

/// What is known of a failed call.
struct Failure {
  CURLcode code = CURLE_OK;
  std::string host;
  const char* proxy = nullptr;  ///< The variable that names the proxy, if the call went to one.
  long proxy_status = 0;        ///< What the proxy answered, if it did.
  bool has_worked = false;      ///< See Context::has_worked().
};

/// Of kind `link` if another attempt may work. It names a proxy by its variable alone, since the value may hold a
/// login.
Error explain(const Failure& failure);

}  // namespace ptx::http
