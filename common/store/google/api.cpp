#include "common/store/google/api.hpp"

#include "common/base/environment.hpp"
#include "common/base/text.hpp"

namespace ptx::store::google {

bool is_intercepted(const http::Response& response) {
  if (response.is_login_page() || response.status == 301) return true;
  // Google labels some plain-text errors as HTML, so the body has to tell.
  const std::size_t first = response.body.find_first_not_of(" \t\r\n");
  return may_be_login_page(response.status) && first != std::string::npos && response.body[first] == '<';
}

std::optional<std::string> origin_in(const char* variable, std::string_view scheme) {
  const std::string value = environment(variable);
  if (value.empty()) return std::nullopt;
  const auto url = http::Url::parse(value.find("://") == std::string::npos ? cat(scheme, "://", value) : value);
  if (!url)
    throw Error(ErrorKind::usage, cat(variable, " is ", quote(value), ". Set it to a server's URL, or unset it"));
  return url->origin;
}

}  // namespace ptx::store::google
