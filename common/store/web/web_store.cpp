#include "common/store/web/web_store.hpp"

#include <utility>

#include "common/base/text.hpp"
#include "common/model/hash.hpp"
#include "common/store/download.hpp"

namespace ptx::store::web {
namespace {

/// A validator tells the versions of one address apart, so the address is part of the version. But a query may be a
/// signature that is new each time, and an ETag as long as a hash stands for the content by itself.
Version version_of(const std::string& url, const Link& link, std::uint64_t size) {
  constexpr std::size_t kShortestHash = 32;
  const http::Url parts = http::Url::parse(url).value_or(http::Url());
  const std::string& validator = link.validator.second;
  const std::string_view query = validator.size() < kShortestHash ? parts.query : std::string_view();
  return to_hex(hash_of(bytes_of(cat(parts.host, ':', parts.port, parts.path, '?', query, ' ', size, ' ', validator))));
}

std::int64_t time_of(const http::Response& response) {
  const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
  return parse_time(std::string(response.header("last-modified").value_or("")), "%a, %d %b %Y %H:%M:%S")
      .value_or(now.count());
}

}  // namespace

WebStore::WebStore(File file, const Link& link, const http::Response& response, Session& session)
    : LinkedStore({Kind::web, link.host(), file.name}, session),
      file_(std::move(file)),
      has_validator_(!link.validator.first.empty()),
      latest_(describe(link, response)) {
  keep_link(latest_, link);
}

Object WebStore::describe(const Link& link, const http::Response& response) const {
  const std::uint64_t size = length_of(response).value_or(0);
  return {.name = file_.name,
          .version = version_of(file_.url, link, size),
          .size = size,
          .updated_ns = time_of(response),
          .attributes = {.mode = file_.mode},
          .digest = file_.wanted ? file_.wanted : link.digest};
}

std::optional<Object> WebStore::stat(const std::string& name, const Stop& /*stop*/) {
  const std::lock_guard lock(mutex_);
  return name == file_.name ? std::optional(latest_) : std::nullopt;
}

/// It asks for no range, since a signed link may be tied to the one that it was made for.
Link WebStore::find_link(const Object& object, const Stop& stop) {
  http::Client client(context(), stop);
  Link link{file_.url};
  http::Response response = peek(client, link.request());
  while (link.follow(response)) response = peek(client, link.request());
  if (response.is_login_page()) throw Error(ErrorKind::link, std::string(http::kLoginPageReason));
  if (response.status != 200) throw_refusal(link, response);
  link.arrive(response);
  if (!length_of(response) || !encoding_of(response).empty() || link.validator.first.empty() == has_validator_)
    throw Error(ErrorKind::remote, cat(link.host(), " now serves the file in another way. Run this again"));
  Object served = describe(link, response);
  if (served.version == object.version) return link;
  const std::lock_guard lock(mutex_);
  latest_ = std::move(served);
  checked_ = {};
  throw Refusal(Refusal::Cause::gone, cat(quote(file_.name), " has changed at the server"));
}

std::optional<bool> WebStore::compare_digest(const Object& object, const ReadAt& read) const {
  const bool has_md5 = object.digest.kind == FileDigest::Kind::md5;
  crypto::FileHasher sha256(FileDigest::Kind::sha256, object.size);
  crypto::FileHasher md5(has_md5 ? FileDigest::Kind::md5 : FileDigest::Kind::none, object.size);
  for (std::uint64_t offset = 0; offset < object.size;) {
    const ByteView bytes = read(offset);
    sha256.update(bytes);
    md5.update(bytes);
    offset += bytes.size();
  }
  const std::lock_guard lock(mutex_);
  const FileDigest before = std::exchange(checked_, sha256.finish());
  if (file_.wanted && checked_ != file_.wanted && checked_ == before)
    throw wrong_digest(file_.name, checked_.hex, file_.wanted.hex);
  return object.digest ? std::optional((has_md5 ? md5.finish() : checked_) == object.digest) : std::nullopt;
}

std::string WebStore::sha256() const {
  const std::lock_guard lock(mutex_);
  return checked_.hex;
}

bool offers_ranges(const Link& link, const http::Response& response, Session& session) {
  const std::uint64_t size = length_of(response).value_or(0);
  const std::string ranges = ascii_lower(response.header("accept-ranges").value_or(""));
  // A relay passes on neither a validator nor Accept-Ranges.
  const bool may_offer = ranges == "bytes" || (ranges.empty() && !link.validator.first.empty());
  if (size == 0 || !encoding_of(response).empty() || !may_offer) return false;
  http::Context context(session);
  http::Client client(context, session.stop());
  try {
    Link probe = link;
    http::Response part;
    do {
      http::Request request = probe.request();
      request.headers.emplace_back("Range", "bytes=0-0");
      part = peek(client, std::move(request));
    } while (probe.follow(part));
    if (!is_passing_status(part.status))
      return part.header("content-range") == cat("bytes 0-0/", size) && link.has_version(part) != false;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::link) throw;
  }
  return ranges == "bytes";  // The server may take only one connection at a time.
}

void throw_refusal(const Link& link, const http::Response& response) {
  const long status = response.status;
  if (is_passing_status(status)) throw Error(ErrorKind::link, http::explain_status(link.host(), status));
  const std::string answer = http::explain_status(link.host(), status);
  if (status == 401 || status == 403) {
    throw Refusal(Refusal::Cause::forbidden,
                  answer + ". The file needs a login, or its link has expired. Run this again with a fresh link");
  }
  throw Refusal(Refusal::Cause::other,
                answer + (is_redirect(response) ? ", a redirect that has no end" : "") + ". Check the URL");
}

Error wrong_digest(std::string_view name, std::string_view found, std::string_view wanted) {
  return {ErrorKind::remote,
          cat("the hash of ", quote(name), " is ", found, ", not ", wanted,
              ", so it was not saved. Check the digest and the source's copy, and try again"),
          ErrorCode::wrong_digest};
}

}  // namespace ptx::store::web
