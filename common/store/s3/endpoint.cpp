#include "common/store/s3/endpoint.hpp"

#include <algorithm>
#include <utility>

#include "common/base/retry.hpp"
#include "common/base/text.hpp"
#include "common/store/number.hpp"

namespace ptx::store::s3 {
namespace {

constexpr std::size_t kMostAnswerBytes = 16 * kMiB;
constexpr const char* kHttpDate = "%a, %d %b %Y %H:%M:%S";
/// A request is refused at three times this.
constexpr std::chrono::minutes kMostClockError{5};
constexpr int kMostRejections = 8;
constexpr std::string_view kArchived = "InvalidObjectState";

bool is_one_of(std::string_view code, std::initializer_list<std::string_view> codes) {
  return std::find(codes.begin(), codes.end(), code) != codes.end();
}

bool is_host_label(std::string_view text) {
  return !text.empty() && text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string_view::npos;
}

bool is_redirect(const http::Response& response) {
  return response.status == 302 || response.status == 303 || response.status == 307;
}

/// An object may itself be a web page, but then it has an ETag.
bool is_intercepted(const http::Response& response) {
  const bool is_page = ascii_lower(response.header("content-type").value_or("")).starts_with("text/html");
  return is_redirect(response) || response.status == 511 ||
         (is_page && !response.header("etag") && !response.header("x-amz-request-id") &&
          may_be_login_page(response.status));
}

Refusal::Cause cause_of(long status, std::string_view code) {
  if (is_one_of(code, {"InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken", "InvalidTokenId",
                       "TokenRefreshRequired", "AuthorizationHeaderMalformed"})) {
    return Refusal::Cause::signed_out;
  }
  return code == kArchived ? Refusal::Cause::other : Refusal(status, "").cause();
}

}  // namespace

Endpoint::Endpoint(Location location, Settings settings, Session& session)
    : location_(std::move(location)),
      settings_(std::move(settings)),
      context_(session, settings_.ca_file),
      keys_(settings_.keys),
      region_(settings_.region) {
  if (location_.bucket.ends_with("--x-s3")) {
    throw Error(ErrorKind::usage, cat(quote(location_.bucket),
                                      " is a directory bucket of S3 Express, which is not "
                                      "supported. Use a general purpose bucket"));
  }
  if (settings_.endpoint.empty() && (!is_host_label(region_) || region_ == "auto")) {
    throw Error(ErrorKind::usage,
                cat(quote(region_), " is no region of Amazon's. For another provider, set AWS_ENDPOINT_URL too"));
  }
}

std::string Endpoint::base_url() const {
  const std::lock_guard lock(mutex_);
  const bool is_amazon = settings_.endpoint.empty();
  std::string url = is_amazon ? cat("https://s3.", region_, ".amazonaws.com", region_.starts_with("cn-") ? ".cn" : "")
                              : settings_.endpoint;
  // A certificate covers one more label, so a name with a dot goes in the path. An IP address takes no label.
  const std::string host = http::Url::parse(url).value_or(http::Url()).host;
  const bool can_be_host = is_host_label(location_.bucket) && !host.starts_with('[') &&
                           host.find_first_not_of("0123456789.") != std::string::npos;
  const bool is_virtual = is_amazon ? settings_.addressing_style != "path" : settings_.addressing_style == "virtual";
  return is_virtual && can_be_host ? url.insert(url.find("//") + 2, location_.bucket + '.')
                                   : cat(url, '/', location_.bucket);
}

http::Request Endpoint::request(Command command, std::optional<std::uint64_t> streamed_size) {
  const std::lock_guard lock(mutex_);
  std::string url = base_url();
  if (!command.name.empty() || url.find('/', url.find("//") + 2) == std::string::npos)
    url += '/' + encode_path(command.name);
  if (!command.query.empty()) url += '?' + encode_query(command.query);
  http::Request request{.method = std::move(command.method),
                        .url = std::move(url),
                        .headers = std::move(command.headers),
                        .body = command.body,
                        .streamed = streamed_size.has_value(),
                        .streamed_size = streamed_size,
                        .most_body_bytes = kMostAnswerBytes,
                        .keeps_path = true};
  if (keys_.access_key.empty()) return request;
  const auto now = std::chrono::system_clock::now() + std::chrono::duration_cast<std::chrono::seconds>(clock_error_);
  sign(request, streamed_size ? std::string(kUnsignedPayload) : sha256_hex(command.body.value_or(ByteView())), keys_,
       region_, now);
  return request;
}

http::Response Endpoint::perform(Command command, const Stop& stop) {
  return http::Client(context_, stop).perform(request(std::move(command)));
}

/// Throws ErrorKind::link if the same request may do better now.
void Endpoint::learn_from_refusal(const http::Response& response, const Fault& fault) {
  const std::lock_guard lock(mutex_);
  const std::string region(response.header("x-amz-bucket-region").value_or(fault.region));
  if (response.status != 404 && is_host_label(ascii_lower(region)) && region != region_) {
    region_ = region;
    ++lessons_;
    throw Error(ErrorKind::link, cat("the bucket is in the region ", region));
  }
  const std::optional<std::int64_t> server_time =
      parse_time(std::string(response.header("date").value_or("")), kHttpDate);
  if (response.status == 403 && server_time > 0) {
    const std::chrono::nanoseconds error(*server_time - file_time_now());
    if (std::chrono::abs(error - std::exchange(clock_error_, error)) > kMostClockError) {
      ++lessons_;
      throw Error(ErrorKind::link, "this machine's clock is wrong");
    }
  }
  if (rejections_ && settings_.keys_may_change && cause_of(response.status, fault.code) == Refusal::Cause::signed_out)
    renew_keys();
  // Other requests were under way when one of those was learned, and a link may damage a header.
  const bool may_pass = is_one_of(fault.code, {"RequestTimeTooSkewed", "SignatureDoesNotMatch"}) ||
                        (fault.code == "InvalidAccessKeyId" && keys_ != settings_.keys);
  if (may_pass && rejections_ && ++*rejections_ < kMostRejections)
    throw Error(ErrorKind::link, "the bucket rejected a signature");
}

void Endpoint::while_learning(const std::function<void()>& requests) const {
  for (;;) {
    const unsigned before = lessons_;
    try {
      return requests();
    } catch (const Refusal&) {
      if (lessons_ == before) throw;
    }
  }
}

/// For keys that have worked. Throws ErrorKind::link if there are new ones, or these were temporary and so will be
/// replaced.
void Endpoint::renew_keys() {
  std::string why = cat("Put new ones in ", settings_.keys_from);
  try {
    const Keys fresh = find_settings(settings_.sole_profile, session().stop()).keys;
    if (!fresh.access_key.empty() && std::exchange(keys_, fresh) != fresh)
      throw Error(ErrorKind::link, "the keys have been renewed");
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::link || error.kind() == ErrorKind::cancelled) throw;
    why = cat("There are no new ones yet: ", error.what());
  }
  if (!keys_.session_token.empty())
    throw PeerAbsent(Reason::link_failed, cat("the temporary keys have expired, and ptx waits. ", why));
}

void Endpoint::check(const http::Response& response, Action action, std::string_view name) {
  const long status = response.status;
  const std::optional<Fault> parsed = parse_fault(response.body);
  const Fault fault = parsed.value_or(Fault());
  if (status >= 300) learn_from_refusal(response, fault);
  if (is_intercepted(response)) throw Error(ErrorKind::link, std::string(http::kLoginPageReason));
  if (status < 300 && !parsed) {
    const std::lock_guard lock(mutex_);
    rejections_ = 0;
    return;
  }
  // A long operation says 200 first, and may fail afterwards.
  const bool may_pass = status < 300 || is_one_of(fault.code, {"RequestTimeout", "IncompleteBody", "OperationAborted",
                                                               "ConditionalRequestConflict"});
  if (may_pass)
    throw Error(ErrorKind::link,
                cat("the bucket could not finish a request (", printable(fault.code.substr(0, 64)), ')'));
  if (is_passing_status(status)) throw Error(ErrorKind::link, http::explain_status("the bucket", status));
  const Refusal::Cause cause = cause_of(status, fault.code);
  const std::lock_guard lock(mutex_);
  const Keys& keys = keys_;
  const std::string words = cat(fault.code, fault.message.empty() ? "" : ": ", fault.message);
  throw Refusal(cause, cat("cannot ", verb_of(action), ' ', quote(location_.url_of(name)), " (",
                           explain_refusal(status, words, {keys.session_token, keys.secret_key, keys.access_key}),
                           "). ", advice(cause, fault, action)));
}

std::string Endpoint::advice(Refusal::Cause cause, const Fault& fault, Action action) const {
  const std::string server =
      settings_.endpoint.empty() ? "Amazon S3; for another provider, set AWS_ENDPOINT_URL" : quote(settings_.endpoint);
  if (cause == Refusal::Cause::gone && (action == Action::list || fault.code == "NoSuchBucket")) {
    return cat("Check the bucket's name, or make it at your provider. ptx asked ", server);
  }
  if (fault.code == kArchived) {
    return "It is in an archive, such as Glacier. Restore it with `aws s3api restore-object`, and run this again when "
           "that is done";
  }
  if (cause != Refusal::Cause::signed_out && cause != Refusal::Cause::forbidden)
    return "Mend that, then run this again";
  if (settings_.keys.access_key.empty()) {
    return "No keys were found. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE. For the role of an "
           "EC2 instance, run `eval \"$(aws configure export-credentials --format env)\"`";
  }
  if (cause == Refusal::Cause::signed_out)
    return cat("Check the keys in ", settings_.keys_from, ", and that they are current and meant for ", server);
  return cat("Give the keys in ", settings_.keys_from, " the right to list and ",
             action == Action::list ? "read" : verb_of(action), " objects there, and check the account's limits");
}

std::optional<Object> Endpoint::stat(const std::string& name, const Stop& stop) {
  std::optional<Object> object;
  // Another tool may have made an object under a name that ptx would not choose.
  if (name.empty() || !is_utf8(name) || name.size() > kKiB) return object;
  Retrier(session(), stop).persist([&] {
    http::Response response = perform({"HEAD", name}, stop);
    const bool is_absent = response.status == 404 || (response.status == 400 && !is_legal_name(Kind::s3, name));
    if (is_absent && !is_intercepted(response)) return;
    if ((response.status == 400 || response.status == 403) && settings_.keys_may_change) {
      // Only a body can say that the keys have expired.
      response = perform({.name = name, .headers = {{"Range", "bytes=0-0"}}}, stop);
      if (response.status < 400 || response.status == 404 || response.status == 416)
        throw Error(ErrorKind::link, "the bucket has changed its answer");
    }
    check(response, Action::read, name);
    const std::optional<std::uint64_t> size = parse_number(response.header("content-length").value_or(""));
    const Version version = version_in(response.header("etag").value_or(""));
    if (!size || version.empty()) throw garbled_answer();
    object = {
        .name = name,
        .version = version,
        .size = *size,
        .updated_ns = parse_time(std::string(response.header("last-modified").value_or("")), kHttpDate).value_or(0)};
  });
  session().meter().note_progress();
  return object;
}

http::Request Endpoint::request_for(const Object& object) {
  return request({.name = object.name, .headers = {{"If-Match", cat('"', object.version, '"')}}});
}

std::optional<bool> Endpoint::names_version(const http::Response& response, const Object& object) {
  const std::optional<std::string_view> etag = response.header("etag");
  return etag ? std::optional(version_in(*etag) == object.version) : std::nullopt;
}

std::string Endpoint::explain_or_redirect(const http::Response& response, const Object& object) {
  // Not every server heeds If-Match.
  if (response.status == 412 || (response.status < 300 && names_version(response, object) == false)) {
    throw Refusal(Refusal::Cause::gone,
                  cat(quote(location_.url_of(object.name)), " was replaced while it was being read. Run this again"));
  }
  std::string target(response.header("location").value_or(""));
  const bool stays_private = target.starts_with("https://") || base_url().starts_with("http://");
  if (is_redirect(response) && stays_private && http::Url::parse(target)) return target;
  check(response, Action::read, object.name);
  throw garbled_answer();
}

}  // namespace ptx::store::s3
