#include "common/store/s3/signature.hpp"

#include <algorithm>
#include <map>

#include "common/base/text.hpp"
#include "common/crypto/primitives.hpp"
#include "common/platform/calendar.hpp"

namespace ptx::store::s3 {
namespace {

constexpr std::string_view kAlgorithm = "AWS4-HMAC-SHA256";

}  // namespace

std::string encode_path(std::string_view path) {
  std::string encoded;
  for (std::size_t slash = path.find('/'); slash != std::string_view::npos; slash = path.find('/')) {
    encoded += http::escape(path.substr(0, slash)) + '/';
    path.remove_prefix(slash + 1);
  }
  return encoded + http::escape(path);
}

std::string encode_query(const Query& query) {
  std::map<std::string, std::string> sorted;
  for (const auto& [name, value] : query) sorted.emplace(http::escape(name), http::escape(value));
  std::string encoded;
  for (const auto& [name, value] : sorted) encoded += cat(encoded.empty() ? "" : "&", name, '=', value);
  return encoded;
}

std::string sha256_hex(ByteView bytes) { return to_hex(crypto::Sha256::of(bytes)); }

void sign(http::Request& request, std::string_view payload_hash, const Keys& keys, std::string_view region,
          std::chrono::system_clock::time_point time) {
  // The URL is taken apart by hand, since a parser would tidy its path.
  std::string_view rest = std::string_view(request.url).substr(request.url.find("://") + 3);
  const std::string_view host = rest.substr(0, rest.find('/'));
  rest.remove_prefix(host.size());
  const std::string_view path = rest.substr(0, rest.find('?'));
  const std::string_view query = rest.substr(std::min(path.size() + 1, rest.size()));

  const std::string stamp = platform::format_time(time, "%Y%m%dT%H%M%SZ", platform::Zone::utc);
  request.keeps_path = true;
  request.headers.emplace_back("Host", host);
  request.headers.emplace_back("x-amz-content-sha256", payload_hash);
  request.headers.emplace_back("x-amz-date", stamp);
  if (!keys.session_token.empty()) request.headers.emplace_back("x-amz-security-token", keys.session_token);

  std::map<std::string, std::string> sorted;
  for (const auto& [name, value] : request.headers) sorted.emplace(ascii_lower(name), value);
  std::string lines;
  std::string names;
  for (const auto& [name, value] : sorted) {
    lines += cat(name, ':', value, '\n');
    names += cat(names.empty() ? "" : ";", name);
  }
  const std::string canonical =
      cat(request.method, '\n', path, '\n', query, '\n', lines, '\n', names, '\n', payload_hash);
  const std::string day = stamp.substr(0, stamp.find('T'));
  const std::string scope = cat(day, '/', region, "/s3/aws4_request");
  const std::string text = cat(kAlgorithm, '\n', stamp, '\n', scope, '\n', sha256_hex(bytes_of(canonical)));
  crypto::Digest digest = crypto::authenticate(bytes_of("AWS4" + keys.secret_key), bytes_of(day));
  for (const std::string_view link : std::initializer_list<std::string_view>{region, "s3", "aws4_request", text}) {
    digest = crypto::authenticate(digest, bytes_of(link));
  }
  request.headers.emplace_back("Authorization", cat(kAlgorithm, " Credential=", keys.access_key, '/', scope,
                                                    ",SignedHeaders=", names, ",Signature=", to_hex(digest)));
}

}  // namespace ptx::store::s3
