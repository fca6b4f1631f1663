// Where a file on the web is served, and what the answers on the way there say about it. No I/O.
#pragma once

#include "common/crypto/file_digest.hpp"
#include "common/http/message.hpp"

namespace ptx::store::web {

/// An address, which may be signed and may expire, so it is never stored or shown.
struct Link {
  std::string url;
  http::Headers credentials;  ///< They are dropped at the first redirect to another scheme, host or port.
  crypto::FileDigest digest;  ///< From the answers so far.
  /// The header that tells the file's versions apart, and its value. Empty if there is none.
  std::pair<std::string, std::string> validator;
  unsigned redirects = 0;

  [[nodiscard]] http::Request request(std::string method = "GET") const;
  /// The host's name, fit to print.
  [[nodiscard]] std::string host() const;
  /// Whether the two have one scheme, host and port.
  [[nodiscard]] bool shares_site_with(const std::string& other) const;

  /// Moves on to where a redirect leads. Returns false for any other answer, and for a redirect too many.
  bool follow(const http::Response& response);
  /// Moves on to a reference in a header. Throws Refusal if that leaves https, or is no web address.
  void go_to(std::string_view reference);
  /// Takes the digest and the validator from the answer that has the file.
  void arrive(const http::Response& response);
  /// Whether a later answer is about the version that arrive() saw. Nothing if there is no validator.
  [[nodiscard]] std::optional<bool> has_version(const http::Response& response) const;
};

bool is_redirect(const http::Response& response);
/// In lower case. Empty if the body is the file as it is.
std::string encoding_of(const http::Response& response);
/// The length of the body, if the headers give it.
std::optional<std::uint64_t> length_of(const http::Response& response);

}  // namespace ptx::store::web
