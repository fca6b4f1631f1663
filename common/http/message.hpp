#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/bytes.hpp"
#include "common/base/clock.hpp"

namespace ptx::http {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Response {
  long status = 0;  ///< 0 until all the headers have arrived.
  Headers headers;  ///< Names in lower case.
  std::string body;

  /// The first header of that lower-case name.
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const;
  /// Whether this looks like a Wi-Fi portal's page or redirect, and not like an API's answer.
  [[nodiscard]] bool is_login_page() const;
};

/// The reason to show for Response::is_login_page().
inline constexpr std::string_view kLoginPageReason =
    "a web page answered in the server's place; sign in to the network";

/// The reason to show for a status that may well end by itself. `server` is as in "the relay".
std::string explain_status(std::string_view server, long status);

struct Request {
  std::string method = "GET";
  std::string url;
  Headers headers;  ///< A line break in one is refused.

  /// A body that is at hand. It must outlive the call.
  std::optional<ByteView> body;
  /// A body that follows through Call::write(), with this length if it is known.
  bool streamed = false;
  std::optional<std::uint64_t> streamed_size;

  /// Takes the response's body piece by piece, whatever its status. An exception ends the call and reaches whoever
  /// waits on it. If unset, the body gathers in Response::body, and one over `most_body_bytes` fails the call.
  std::function<void(const Response&, ByteView)> on_body;
  std::size_t most_body_bytes = 64 * kKiB;

  std::optional<Duration> stall_timeout;  ///< In place of the session's patience.
  bool may_wait = false;    ///< The server may hold its answer back, so the delay says nothing of the link.
  bool keeps_path = false;  ///< Send "." and ".." in the path as they are, since it is signed.
  bool use_proxy = true;    ///< Whether to obey HTTPS_PROXY and its similar.
};

/// Percent-encodes everything but letters, digits and "-._~".
std::string escape(std::string_view text);
std::string unescape(std::string_view text);

/// The parts of an http or https URL.
struct Url {
  std::string origin;  ///< Scheme, any user and password, host and port.
  std::string host;
  std::string port;  ///< The scheme's own, if none is given.
  std::string path;  ///< Still percent-encoded; at least "/".
  std::string query;

  /// Nothing if `text` is no such URL.
  static std::optional<Url> parse(const std::string& text);
};

/// What a Location or Link header at the URL `base` leads to, or "". An absolute one is kept byte for byte, since it
/// may be signed.
std::string resolve_url(const std::string& base, std::string_view reference);

}  // namespace ptx::http
