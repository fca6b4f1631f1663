#include "common/store/web/link.hpp"

#include <array>

#include "common/base/text.hpp"
#include "common/store/number.hpp"
#include "common/store/object_store.hpp"

namespace ptx::store::web {
namespace {

constexpr unsigned kMostRedirects = 20;

bool is_secure(std::string_view url) { return ascii_lower(url.substr(0, 6)) == "https:"; }

http::Url parts_of(const std::string& url) { return http::Url::parse(url).value_or(http::Url()); }

std::string_view without(std::string_view marks, std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(marks), text.size()));
  return text.substr(0, text.find_last_not_of(marks) + 1);
}

/// What follows `key` in the comma-separated values of a header, which may come more than once.
std::string_view value_after(const http::Response& response, std::string_view header, std::string_view key) {
  for (const auto& [name, values] : response.headers) {
    for (std::string_view rest = name == header ? values : std::string_view(); !rest.empty();) {
      const std::string_view value = rest.substr(0, rest.find(','));
      rest.remove_prefix(std::min(rest.size(), value.size() + 1));
      const std::string_view item = without(" \t", value);
      if (ascii_lower(item).starts_with(key)) return without(":\"", item.substr(key.size()));
    }
  }
  return "";
}

/// The strongest that the headers of a whole file give.
FileDigest digest_in(const http::Response& response) {
  struct Form {
    std::string_view header;
    std::string_view key;
    FileDigest::Kind kind;
  };
  using enum FileDigest::Kind;
  static constexpr auto kForms = std::to_array<Form>({{"repr-digest", "sha-256=", sha256},
                                                      {"content-digest", "sha-256=", sha256},
                                                      {"digest", "sha-256=", sha256},
                                                      {"x-checksum-sha256", "", sha256},
                                                      {"x-linked-etag", "", sha256},
                                                      {"digest", "md5=", md5},
                                                      {"content-md5", "", md5},
                                                      {"x-goog-hash", "md5=", md5}});
  for (const auto& [header, key, kind] : kForms) {
    const std::string_view text = value_after(response, header, key);
    if (FileDigest digest = FileDigest::from_hex(kind, text)) return digest;
    if (FileDigest digest = FileDigest::from_base64(kind, text)) return digest;
  }
  return {};
}

}  // namespace

http::Request Link::request(std::string method) const {
  http::Request request{.method = std::move(method), .url = url, .headers = credentials, .keeps_path = redirects != 0};
  request.headers.emplace_back("Accept-Encoding", "identity");
  return request;
}

std::string Link::host() const { return printable(parts_of(url).host); }

bool Link::shares_site_with(const std::string& other) const {
  const http::Url ours = parts_of(url);
  const http::Url theirs = parts_of(other);
  return is_secure(url) == is_secure(other) && ascii_lower(ours.host) == ascii_lower(theirs.host) &&
         ours.port == theirs.port;
}

bool Link::follow(const http::Response& response) {
  if (!is_redirect(response) || redirects == kMostRedirects) return false;
  ++redirects;
  go_to(response.header("location").value_or(""));
  // The Hub gives a file's hash with the redirect. Any other digest here would be that of the redirect's own body.
  if (!digest) digest = FileDigest::from_hex(FileDigest::Kind::sha256, value_after(response, "x-linked-etag", ""));
  return true;
}

void Link::go_to(std::string_view reference) {
  std::string next = http::resolve_url(url, reference);
  const std::optional<http::Url> parts = http::Url::parse(next);
  if (!parts) throw Refusal(Refusal::Cause::other, cat(host(), " redirects to something that is no http or https URL"));
  if (is_secure(url) && !is_secure(next)) {
    throw Refusal(Refusal::Cause::other,
                  cat(host(),
                      " redirects from https to http, where anyone on the way could change the file. Ask its "
                      "owner for an https link"));
  }
  if (!shares_site_with(next)) {
    credentials.clear();
  } else if (const std::string origin = parts_of(url).origin; origin.find('@') != std::string::npos) {
    next = cat(origin, parts->path, parts->query.empty() ? "" : "?", parts->query);  // It keeps its login.
  }
  url = std::move(next);
}

void Link::arrive(const http::Response& response) {
  if (!digest) digest = digest_in(response);
  // Servers disagree on whether a digest covers the packed bytes. Cloud Storage's does, even when it unpacks them.
  if (!encoding_of(response).empty() || response.header("x-goog-stored-content-encoding") == "gzip") digest = {};
  for (const char* header : {"last-modified", "etag"}) {
    const std::string_view value = response.header(header).value_or("");
    if (!value.empty() && !value.starts_with("W/")) validator = {header, std::string(value)};
  }
}

std::optional<bool> Link::has_version(const http::Response& response) const {
  if (validator.first.empty()) return std::nullopt;
  return response.header(validator.first) == validator.second;
}

bool is_redirect(const http::Response& response) {
  const long status = response.status;
  return ((status >= 301 && status <= 303) || status == 307 || status == 308) && response.header("location");
}

std::string encoding_of(const http::Response& response) {
  const std::string encoding = ascii_lower(response.header("content-encoding").value_or(""));
  // S3 gives back whatever an uploader has put there, and these say nothing about packing.
  for (const char* plain : {"identity", "aws-chunked", "none", "binary", "utf-8"}) {
    if (encoding == plain) return "";
  }
  return encoding == "x-gzip" ? "gzip" : encoding;
}

std::optional<std::uint64_t> length_of(const http::Response& response) {
  if (ascii_lower(response.header("transfer-encoding").value_or("")).ends_with("chunked")) return std::nullopt;
  const std::optional<std::uint64_t> length = parse_number(response.header("content-length").value_or(""));
  return length <= std::uint64_t{INT64_MAX} ? length : std::nullopt;
}

}  // namespace ptx::store::web
