#include "common/piping/relay.hpp"

#include "common/base/retry.hpp"
#include "common/base/text.hpp"

namespace ptx::piping {
namespace {

constexpr std::size_t kPathBytes = 16;
/// One flipped bit in a header's name makes a relay's answer look like any web server's.
constexpr unsigned kForeignAnswersBelieved = 3;

}  // namespace

Relay::Relay(Session& session, const crypto::Code& code) : code_(code), http_(session) {
  const std::optional<http::Url> url = http::Url::parse(session.options().server);
  if (!url || !url->query.empty()) {
    const bool may_hold_a_secret = session.options().server.find_first_of("@?") != std::string::npos;
    throw Error(ErrorKind::usage, cat(may_hold_a_secret ? "that" : quote(session.options().server),
                                      " is not a relay's address. Give --server a URL "
                                      "such as https://relay.example.org"));
  }
  base_ = url->origin + url->path + (url->path.ends_with('/') ? "" : "/");
  // Without any user and password.
  const std::size_t at = url->origin.rfind('@');
  shown_name_ = at == std::string::npos ? url->origin : url->origin.substr(at + 1);
}

std::string Relay::url_of(ByteView secret) const { return base_ + to_hex(secret.first(kPathBytes)); }

std::string Relay::door_url(unsigned door) const { return url_of(code_.derive(cat("door ", door))); }

std::string Relay::reply_url(const wire::RequestId& request) const { return url_of(code_.derive("path", request)); }

void Relay::probe() {
  http::Client client(http_, session().stop());
  unsigned foreign_answers = 0;
  make_first_contact(session(), "the relay " + shown_name_, "Check the network, or name another relay with --server",
                     [&] { probe_once(client, foreign_answers); });
}

void Relay::probe_once(http::Client& client, unsigned& foreign_answers) {
  const auto random = crypto::random<crypto::Key>();
  const std::string url = url_of(random);
  const std::string message = to_hex(ByteView(random).last(8));

  // The body is of no interest, and from a web server it may be long.
  const http::Call get(client, {.url = url,
                                .on_body = [](const http::Response&, ByteView) {},
                                .stall_timeout = first_contact_stall(session()),
                                .may_wait = true});
  const http::Call put(client, message_to(url, message));
  const auto answered = [](const http::Call& call) { return call.response().status != 0; };
  while (!answered(get) && (!answered(put) || put.response().status == 200)) {
    std::ignore = put.finished();
    get.check_stall();
    client.poll();
  }

  const http::Response& response = answered(get) ? get.response() : put.response();
  if (response.header(kMessageHeader) == message) {
    linger(client, get, session().clock(), 1s);
    linger(client, put, session().clock(), 1s);
    return;
  }
  // A relay's answer that was damaged on the way deserves another try.
  if (is_passing_trouble(response.status) || response.header(kMessageHeader) || is_path_taken(response) ||
      ++foreign_answers < kForeignAnswersBelieved) {
    require_relay_answer(response);
    throw Error(ErrorKind::link, "it did not pass a message on intact");
  }
  throw Error(ErrorKind::remote,
              cat(printable(shown_name_), " is not a Piping Server relay: it answered HTTP ", response.status,
                  " and did not pass a message on. Check --server; on public Wi-Fi, sign in to the network first"),
              ErrorCode::not_a_relay);
}

http::Request message_to(std::string url, std::string message) {
  return {.method = "PUT", .url = std::move(url), .headers = {{"X-Piping", std::move(message)}}, .body = ByteView()};
}

void require_relay_answer(const http::Response& response) {
  if (response.is_login_page()) throw Error(ErrorKind::link, std::string(http::kLoginPageReason));
  if (is_path_taken(response)) throw Error(ErrorKind::link, "a path on the relay is taken");
  if (response.status != 200) throw Error(ErrorKind::link, http::explain_status("the relay", response.status));
}

void linger(http::Client& client, const http::Call& call, const Clock& clock, Duration most) {
  const Instant until = clock.now() + most;
  try {
    while (!call.finished() && clock.now() < until) client.poll();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::link) throw;
  }
}

}  // namespace ptx::piping
