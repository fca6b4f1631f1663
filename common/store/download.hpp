// What the stores that speak HTTP share.
#pragma once

#include "common/http/client.hpp"
#include "common/store/object_store.hpp"

namespace ptx::store {

/// Whether a status asks for the request to be repeated later.
inline bool is_passing_status(long status) {
  const bool is_lasting = status == 501 || status == 507;  // Not implemented, and full.
  return status == 408 || status == 429 || (status >= 500 && !is_lasting);
}
/// Whether a login page could have this status.
inline bool may_be_login_page(long status) { return status < 500 && !is_passing_status(status); }
/// What to throw for an answer that breaks the protocol, which a damaged link can cause.
inline Error garbled_answer() { return {ErrorKind::link, "the store's answer was garbled"}; }
/// "status 403: " and the server's words, without any of the secrets.
std::string explain_refusal(long status, std::string text, std::initializer_list<std::string_view> secrets);
/// The nanoseconds since 1970 of a UTC time in `strptime`'s format.
std::optional<std::int64_t> parse_time(const std::string& text, const char* format);

/// Ends a list that never would.
class PageCount {
 public:
  explicit PageCount(const Location& location) : location_(location) {}

  /// Throws Refusal after too many pages, or too many in a row that have brought no later name.
  void add(bool has_advanced);

 private:
  const Location& location_;
  std::uint64_t pages_ = 0;
  std::uint64_t idle_pages_ = 0;
};

/// Makes a request that creates or deletes an object. Unless the server itself answers, the request may yet be carried
/// out, and so counts in Session::unanswered_writes().
http::Response write_once(Session& session, const std::function<http::Response()>& request);

/// What is particular to one API about reading an object.
class DownloadApi {
 public:
  virtual ~DownloadApi() = default;

  /// For that version of the object. The caller adds the range.
  virtual http::Request request_for(const Object& object) = 0;
  /// Whether the response says that it is about that version. Nothing if it does not say.
  virtual std::optional<bool> names_version(const http::Response& response, const Object& object) = 0;
  /// Throws what a response means that did not carry the object, or returns where to ask in its place.
  virtual std::string explain_or_redirect(const http::Response& response, const Object& object) = 0;
  virtual void note_success() {}
};

/// ObjectStore::read(). It copes with a server that sends a shorter range, or the whole object.
void download(http::Client& client, DownloadApi& api, std::span<const Read> reads);

/// See ObjectStore::glance().
std::optional<Bytes> glance_at(http::Client& client, const std::function<http::Request()>& make_request);

}  // namespace ptx::store
