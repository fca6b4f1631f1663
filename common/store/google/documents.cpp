#include "common/store/google/documents.hpp"

#include "common/base/text.hpp"
#include "common/store/google/json.hpp"
#include "common/store/number.hpp"

namespace ptx::store::google {
namespace {

using std::chrono::seconds;

constexpr seconds kUsualTokenLifetime{3600};

}  // namespace

Fault parse_fault(std::string_view text) {
  const Json json = parse(text);
  if (!json.is_object()) return {.message = std::string(text)};
  if (const Json& error = member(json, "error"); error.is_object()) {
    const Json& errors = member(error, "errors");
    return {errors.is_array() && !errors.empty() ? text_at(errors.front(), "reason") : "", text_at(error, "message")};
  }
  const std::string description = text_at(json, "error_description");
  return {.message = cat(text_at(json, "error"), description.empty() ? "" : ": ", description)};
}

std::optional<KeyFile> parse_key_file(std::string_view text) {
  const Json json = parse(text);
  KeyFile key{.type = text_at(json, "type"),
              .token_uri = text_at(json, "token_uri"),
              .quota_project_id = text_at(json, "quota_project_id"),
              .client_email = text_at(json, "client_email"),
              .private_key = text_at(json, "private_key"),
              .private_key_id = text_at(json, "private_key_id"),
              .client_id = text_at(json, "client_id"),
              .client_secret = text_at(json, "client_secret"),
              .refresh_token = text_at(json, "refresh_token")};
  if (key.type.empty()) return std::nullopt;
  if (key.token_uri.empty()) key.token_uri = "https://oauth2.googleapis.com/token";
  return key;
}

std::optional<Token> parse_token(std::string_view text) {
  const Json json = parse(text);
  const auto lifetime = parse_number<std::uint32_t>(text_at(json, "expires_in"));
  const Token token{text_at(json, "access_token"), lifetime ? seconds(*lifetime) : kUsualTokenLifetime};
  return token.value.empty() ? std::nullopt : std::optional(token);
}

std::string jwt_header(const KeyFile& key) {
  return Json{{"alg", "RS256"}, {"typ", "JWT"}, {"kid", key.private_key_id}}.dump();
}

std::string jwt_claims(const KeyFile& key, std::string_view scope, std::chrono::system_clock::time_point now) {
  const seconds issued = std::chrono::floor<seconds>(now.time_since_epoch());
  return Json{{"iss", key.client_email},
              {"aud", key.token_uri},
              {"scope", scope},
              {"iat", issued.count()},
              {"exp", (issued + kUsualTokenLifetime).count()}}
      .dump();
}

}  // namespace ptx::store::google
