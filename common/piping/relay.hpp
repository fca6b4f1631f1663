// What both ends know about a Piping Server.
#pragma once

#include <string>

#include "common/http/client.hpp"
#include "common/wire/request.hpp"

namespace ptx::piping {

/// The header that a relay passes from a PUT to its GET.
inline constexpr std::string_view kMessageHeader = "x-piping";
inline constexpr unsigned kDoors = 2;

/// The places on one relay that belong to one code.
class Relay {
 public:
  /// Throws ErrorKind::usage if the session's server is no http or https URL.
  Relay(Session& session, const crypto::Code& code);

  /// Passes a message to itself through the relay. Throws ErrorKind::remote if that does not work.
  void probe();

  [[nodiscard]] std::string door_url(unsigned door) const;
  [[nodiscard]] std::string reply_url(const wire::RequestId& request) const;
  [[nodiscard]] const crypto::Code& code() const { return code_; }
  [[nodiscard]] http::Context& http() { return http_; }
  [[nodiscard]] Session& session() const { return http_.session(); }

 private:
  [[nodiscard]] std::string url_of(ByteView secret) const;
  void probe_once(http::Client& client, unsigned& foreign_answers);

  crypto::Code code_;
  std::string base_;
  std::string shown_name_;
  http::Context http_;
};

/// An empty PUT that carries `message` in a header, so that it arrives whole or not at all.
http::Request message_to(std::string url, std::string message);

/// Whether a relay turned the request away because the path is taken.
inline bool is_path_taken(const http::Response& response) { return response.status == 400; }
/// These may well end by themselves, unlike an ordinary web server's answer.
inline bool is_passing_trouble(long status) {
  return status == 408 || status == 429 || (status >= 500 && status != 501);
}

/// Throws ErrorKind::link, with the likely cause, unless the response is a relay's 200.
void require_relay_answer(const http::Response& response);

/// Lets `call` end by itself if it does so within `most`, so that its connection can be used again.
void linger(http::Client& client, const http::Call& call, const Clock& clock, Duration most);

}  // namespace ptx::piping
