// What Cloud Storage and Drive share above a connection.
#pragma once

#include "common/store/download.hpp"

namespace ptx::store::google {

/// Whether something between here and the server, such as a Wi-Fi portal, answered with a redirect or a web page.
bool is_intercepted(const http::Response& response);

/// The scheme, host and port in a variable, if it is set. `scheme` stands in where it holds a bare host and port.
std::optional<std::string> origin_in(const char* variable, std::string_view scheme);

}  // namespace ptx::store::google
