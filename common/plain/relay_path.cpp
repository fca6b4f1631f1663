#include "common/plain/relay_path.hpp"

#include <algorithm>
#include <array>

#include "common/base/retry.hpp"
#include "common/base/text.hpp"
#include "common/crypto/primitives.hpp"
#include "common/fs/path.hpp"
#include "common/piping/relay.hpp"

namespace ptx::plain {
namespace {

http::Url parse_stream_url(const std::string& url) {
  constexpr std::array kReserved{"/", "/noscript", "/version", "/help", "/favicon.ico", "/robots.txt"};
  const std::optional<http::Url> parts = http::Url::parse(url);
  if (!parts)
    throw Error(ErrorKind::usage, "that is not a valid URL. Write it as https://RELAY/PATH, with %20 for a space");
  const bool may_be_download = parts->path == "/" && !parts->query.empty();
  if (!may_be_download && std::find(kReserved.begin(), kReserved.end(), parts->path) != kReserved.end()) {
    throw Error(ErrorKind::usage,
                cat("the path ", quote(parts->path),
                    " is one of the relay's own pages. End the URL with a name that is hard to guess"));
  }
  return *parts;
}

/// A relay gives every refusal the same status, so only its words tell a path in use from a bad request.
bool says_path_is_busy(std::string_view text) {
  constexpr std::array kPhrases{"established already", "Another sender", "Another receiver", "reached limits"};
  return std::any_of(kPhrases.begin(), kPhrases.end(),
                     [&](const char* phrase) { return text.find(phrase) != std::string_view::npos; });
}

/// The first line of a relay's message, fit to print.
std::string words_of(const http::Response& response, std::string_view text) {
  constexpr std::string_view kTag = "[ERROR] ";
  constexpr std::size_t kMostShown = 200;
  if (!text.starts_with(kTag)) return cat("status ", response.status);
  text.remove_prefix(kTag.size());
  return quote(text.substr(0, std::min(text.find('\n'), kMostShown)));
}

}  // namespace

RelayPath::RelayPath(const std::string& url, Session& session)
    : session_(session),
      url_(url),
      parts_(parse_stream_url(url)),
      context_(session),
      client_(context_, session.stop()) {}

http::Response RelayPath::ask_version() {
  return client_.perform({.url = parts_.origin + "/version",
                          .on_body = [](const http::Response&, ByteView) {},
                          .stall_timeout = first_contact_stall(session_)});
}

void RelayPath::make_contact() {
  make_first_contact(session_, parts_.host, "Check the URL and the network", [this] { ask_version(); });
}

void RelayPath::note_accepted() {
  busy_since_.reset();
  pages_without_portal_ = 0;
  note_taken();
}

bool RelayPath::accepts(const http::Response& response) { return response.status == 200 && !response.is_login_page(); }

void RelayPath::refused(const http::Response& response, std::string_view text) {
  const long status = response.status;
  if (response.is_login_page()) refused_by_page();
  const std::string words = words_of(response, text);
  if (status == 400 && says_path_is_busy(text)) refused_as_busy(words);
  if (piping::is_passing_trouble(status)) {
    note_taken();
    throw Error(ErrorKind::link, http::explain_status("the relay", status));
  }
  if (status == 413) {
    throw Error(
        ErrorKind::remote,
        "a proxy in front of the relay refuses a stream of this size (HTTP 413). Lift its limit, which in nginx "
        "is client_max_body_size, or send by code, which works within it");
  }
  throw Error(ErrorKind::remote, cat(printable(parts_.host), " refused the stream with ", words,
                                     ". Check that the URL is a path on a Piping Server, and the same at both ends"));
}

void RelayPath::refused_by_page() {
  // A network's login page answers every request that is not under TLS. A page that spares the relay's version twice
  // running is the URL's own.
  pages_without_portal_ =
      parts_.origin.starts_with("http:") && ask_version().is_login_page() ? 0 : pages_without_portal_ + 1;
  if (pages_without_portal_ < 2) throw Error(ErrorKind::link, std::string(http::kLoginPageReason));
  throw Error(ErrorKind::remote,
              "the URL leads to a web page or a redirect that ptx cannot follow. Give the link of the file itself, or "
              "a path on a Piping Server",
              ErrorCode::not_a_relay);
}

void RelayPath::refused_as_busy(std::string_view words) {
  const Instant now = session_.clock().now();
  if (!busy_since_) busy_since_ = now;
  if (taken_ && now - *busy_since_ < stream_patience(session_)) {
    throw Error(ErrorKind::link, "the relay still holds the last connection on this path");
  }
  const std::string suffix = to_hex(crypto::random<std::array<std::uint8_t, 8>>());
  const std::string free_url = cat(parts_.origin, fs::parent_of(parts_.path), '/', suffix, '/',
                                   fs::name_of(parts_.path), parts_.query.empty() ? "" : "?", parts_.query);
  throw Error(ErrorKind::remote,
              cat("the path is in use: the relay says ", words,
                  ". Either someone else is on it, or the relay holds a dead connection there, which "
                  "it may never drop. Use a free path at both ends, such as ",
                  printable(free_url)),
              ErrorCode::code_in_use);
}

}  // namespace ptx::plain
