#include "common/http/message.hpp"

#include <curl/curl.h>

#include <memory>
#include <new>

#include "common/base/text.hpp"

namespace ptx::http {
namespace {

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

std::string part_of(CURLU* url, CURLUPart part, unsigned flags = 0) {
  char* text = nullptr;
  if (curl_url_get(url, part, &text, flags) != CURLUE_OK) return "";
  return CurlText(text, curl_free).get();
}

}  // namespace

std::optional<std::string_view> Response::header(std::string_view name) const {
  for (const auto& [key, value] : headers) {
    if (key == name) return value;
  }
  return std::nullopt;
}

bool Response::is_login_page() const {
  const bool html = ascii_lower(header("content-type").value_or("")).starts_with("text/html");
  return status == 511 || status == 302 || status == 303 || status == 307 || (status == 200 && html);
}

std::string explain_status(std::string_view server, long status) {
  const std::string code = cat(" (HTTP ", status, ')');
  if (status == 429) return cat(server, " asks for fewer requests", code);
  if (status == 503) return cat(server, " is full or out of service", code);
  if (status == 502 || status == 504) return cat("a proxy on the way cannot reach ", server, code);
  return cat(server, " answered with status ", status);
}

std::string escape(std::string_view text) {
  if (text.empty()) return "";
  const CurlText escaped(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  if (!escaped) throw std::bad_alloc();
  return escaped.get();
}

std::string unescape(std::string_view text) {
  if (text.empty()) return "";
  int size = 0;
  const CurlText plain(curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &size), curl_free);
  if (!plain) throw std::bad_alloc();
  return {plain.get(), static_cast<std::size_t>(size)};
}

std::optional<Url> Url::parse(const std::string& text) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl_url(), curl_url_cleanup);
  if (!url) throw std::bad_alloc();
  if (curl_url_set(url.get(), CURLUPART_URL, text.c_str(), 0) != CURLUE_OK) return std::nullopt;
  const std::string scheme = part_of(url.get(), CURLUPART_SCHEME);
  if (scheme != "http" && scheme != "https") return std::nullopt;

  Url parts{.host = part_of(url.get(), CURLUPART_HOST),
            .port = part_of(url.get(), CURLUPART_PORT, CURLU_DEFAULT_PORT),
            .path = part_of(url.get(), CURLUPART_PATH),
            .query = part_of(url.get(), CURLUPART_QUERY)};
  for (const CURLUPart part : {CURLUPART_PATH, CURLUPART_QUERY, CURLUPART_FRAGMENT}) {
    curl_url_set(url.get(), part, nullptr, 0);
  }
  parts.origin = part_of(url.get(), CURLUPART_URL);
  if (parts.origin.ends_with('/')) parts.origin.pop_back();
  return parts;
}

std::string resolve_url(const std::string& base, std::string_view reference) {
  std::string target;
  for (const char letter : reference) target += letter == ' ' ? "%20" : std::string(1, letter);
  if (Url::parse(target)) return target;
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url(curl_url(), curl_url_cleanup);
  if (!url) throw std::bad_alloc();
  for (const char* step : {base.c_str(), target.c_str()}) {
    if (curl_url_set(url.get(), CURLUPART_URL, step, 0) != CURLUE_OK) return "";
  }
  return part_of(url.get(), CURLUPART_URL);
}

}  // namespace ptx::http
