#pragma once

#include <curl/curl.h>

namespace ptx::platform {

/// Has a transfer trust the servers that the system trusts. Only on Windows does libcurl need to be told how.
void trust_system_certificates(CURL* transfer);

}  // namespace ptx::platform
