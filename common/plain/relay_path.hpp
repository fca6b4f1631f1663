// What both ends of a plain stream know about the relay between them.
#pragma once

#include <optional>
#include <string>

#include "common/http/client.hpp"

namespace ptx::plain {

/// How long a stream that has begun may stay silent. It cannot resume, so a pause that TCP might survive is worth far
/// more waiting than a request that can simply be repeated.
inline Duration stream_patience(const Session& session) { return 8 * session.stall_timeout(); }

/// One end's use of the path on a relay at which a stream is handed over. One thread at a time.
class RelayPath {
 public:
  /// Throws ErrorKind::usage unless `url` is an http or https URL with a path that can carry a stream.
  RelayPath(const std::string& url, Session& session);

  [[nodiscard]] const std::string& url() const { return url_; }
  [[nodiscard]] http::Client& client() { return client_; }

  /// Throws ErrorKind::remote if the relay does not answer. A waiting stream is silent, so it cannot show that itself.
  void make_contact();
  /// Call when a request may have taken the path. The relay can hold it for a while after that request has died.
  void note_taken() { taken_ = true; }
  /// Call when the relay has accepted a request.
  void note_accepted();

  /// Whether `response`, whose headers have arrived, opens a stream and is no error or web page.
  static bool accepts(const http::Response& response);
  /// Throws for a response that does not: ErrorKind::link if another attempt could fare better. `text` is its body.
  [[noreturn]] void refused(const http::Response& response, std::string_view text);

 private:
  http::Response ask_version();
  [[noreturn]] void refused_by_page();
  [[noreturn]] void refused_as_busy(std::string_view words);

  Session& session_;
  std::string url_;
  http::Url parts_;
  http::Context context_;
  http::Client client_;
  bool taken_ = false;
  std::optional<Instant> busy_since_;
  unsigned pages_without_portal_ = 0;
};

}  // namespace ptx::plain
