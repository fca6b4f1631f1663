#include "common/store/gcs/json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/base/text.hpp"
#include "common/store/crc32c.hpp"
#include "common/store/download.hpp"
#include "common/store/number.hpp"

namespace ptx::store::gcs {
namespace {

using Json = nlohmann::json;
using std::chrono::seconds;

constexpr const char* kMtimeKey = "goog-reserved-file-mtime";
constexpr const char* kModeKey = "goog-reserved-posix-mode";
constexpr const char* kWatchKey = "ptx-watch";
constexpr seconds kUsualTokenLifetime{3600};

Json parse(std::string_view text) { return Json::parse(text, nullptr, false); }

/// Null if `json` is no object or lacks the key.
const Json& member(const Json& json, const char* key) {
  static const Json absent;
  const auto found = json.find(key);
  return found == json.end() ? absent : *found;
}

/// A string or a whole number as text, and "" for anything else.
std::string text_at(const Json& json, const char* key) {
  const Json& value = member(json, key);
  if (value.is_number_integer()) return value.dump();
  return value.is_string() ? value.get<std::string>() : "";
}

Attributes read_attributes(const Json& metadata) {
  Attributes attributes{.mtime_ns = to_nanoseconds(parse_number<std::int64_t>(text_at(metadata, kMtimeKey))),
                        .watch_mark = text_at(metadata, kWatchKey)};
  if (const auto mode = parse_number(text_at(metadata, kModeKey), 8)) {
    attributes.mode = static_cast<std::uint16_t>(*mode & 0777U);
  }
  return attributes;
}

std::optional<Object> read_object(const Json& json) {
  Object object{.name = text_at(json, "name"),
                .version = text_at(json, "generation"),
                .crc32c = parse_crc32c(text_at(json, "crc32c")),
                .gzipped = ascii_lower(text_at(json, "contentEncoding")) == "gzip",
                .updated_ns = parse_time(text_at(json, "updated"), "%Y-%m-%dT%H:%M:%S").value_or(0),
                .attributes = read_attributes(member(json, "metadata")),
                .digest = FileDigest::from_base64(FileDigest::Kind::md5, text_at(json, "md5Hash"))};
  const std::optional<std::uint64_t> size = parse_number(text_at(json, "size"));
  if (object.name.empty() || parse_number(object.version).value_or(0) == 0 || !size) return std::nullopt;
  object.size = *size;
  return object;
}

}  // namespace

std::optional<Object> parse_object(std::string_view text) { return read_object(parse(text)); }

std::optional<Page> parse_page(std::string_view text) {
  const Json json = parse(text);
  const Json& items = member(json, "items");
  if (text_at(json, "kind") != "storage#objects" || !(items.is_array() || items.is_null())) return std::nullopt;
  Page page{.next_token = text_at(json, "nextPageToken")};
  for (const Json& item : items) {
    std::optional<Object> object = read_object(item);
    if (!object) return std::nullopt;
    page.objects.push_back(*std::move(object));
  }
  for (const Json& folder : member(json, "prefixes")) {
    if (!folder.is_string() || !folder.get<std::string>().ends_with('/')) return std::nullopt;
    page.objects.push_back({.name = folder.get<std::string>()});
  }
  return page;
}

std::optional<CopyState> parse_copy_state(std::string_view text) {
  const Json json = parse(text);
  CopyState state{read_object(member(json, "resource")), text_at(json, "rewriteToken")};
  return state.copy || !state.token.empty() ? std::optional(std::move(state)) : std::nullopt;
}

std::string describe_new_object(const std::string& name, const Attributes& attributes,
                                std::optional<std::uint32_t> crc32c) {
  Json json{{"name", name}, {"contentType", "application/octet-stream"}};
  if (crc32c) json["crc32c"] = format_crc32c(*crc32c);
  if (attributes.mtime_ns) {
    json["metadata"][kMtimeKey] =
        cat(std::chrono::floor<seconds>(std::chrono::nanoseconds(*attributes.mtime_ns)).count());
  }
  if (const auto mode = attributes.mode) json["metadata"][kModeKey] = cat(*mode / 64 % 8, *mode / 8 % 8, *mode % 8);
  if (attributes.watch_mark) json["metadata"][kWatchKey] = *attributes.watch_mark;
  return json.dump();
}

std::string parse_error(std::string_view text) {
  const Json json = parse(text);
  if (!json.is_object()) return std::string(text);
  if (const Json& error = member(json, "error"); error.is_object()) return text_at(error, "message");
  const std::string description = text_at(json, "error_description");
  return cat(text_at(json, "error"), description.empty() ? "" : ": ", description);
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

std::string jwt_claims(const KeyFile& key, std::chrono::system_clock::time_point now) {
  const seconds issued = std::chrono::floor<seconds>(now.time_since_epoch());
  return Json{{"iss", key.client_email},
              {"aud", key.token_uri},
              {"scope", "https://www.googleapis.com/auth/devstorage.read_write"},
              {"iat", issued.count()},
              {"exp", (issued + kUsualTokenLifetime).count()}}
      .dump();
}

}  // namespace ptx::store::gcs
