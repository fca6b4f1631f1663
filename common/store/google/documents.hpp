// The documents that all of Google's services share. No I/O. Parsers take untrusted text, and return nothing if it is
// not the document that they expect.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace ptx::store::google {

/// What an error's body says, whether that is JSON or plain text. Not yet safe to print.
struct Fault {
  std::string reason;  ///< A code, if there is one.
  std::string message;
};
Fault parse_fault(std::string_view text);

/// A credentials file. Fields that it lacks are empty.
struct KeyFile {
  std::string type;
  std::string token_uri;
  std::string quota_project_id;
  std::string client_email;
  std::string private_key;
  std::string private_key_id;
  std::string client_id;
  std::string client_secret;
  std::string refresh_token;
};
std::optional<KeyFile> parse_key_file(std::string_view text);

struct Token {
  std::string value;
  std::chrono::seconds lifetime{0};
};
std::optional<Token> parse_token(std::string_view text);

/// The two JSON parts of the JWT with which a service account asks for a token.
std::string jwt_header(const KeyFile& key);
std::string jwt_claims(const KeyFile& key, std::string_view scope, std::chrono::system_clock::time_point now);

}  // namespace ptx::store::google
