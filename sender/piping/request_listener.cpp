#include "sender/piping/request_listener.hpp"

#include <algorithm>

#include "common/base/retry.hpp"

namespace ptx::sender {

RequestListener::RequestListener(piping::Relay& relay, const RunId& run, std::function<void(wire::Request)> admit)
    : relay_(relay), session_(relay.session()), admit_(std::move(admit)), own_{.run = run} {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  own_.started_ms = std::chrono::duration_cast<std::chrono::milliseconds>(now).count();
}

void RequestListener::keep(unsigned door, std::shared_ptr<http::Client> client, const Stop& stop) {
  // After a failure an early ping shows when the link is back, which a waiting GET by itself never does.
  constexpr Duration kSoon = 300ms;
  Retrier retrier(session_, stop);
  Backoff while_taken;
  const std::string url = relay_.door_url(door);
  bool failing = false;
  for (;;) {
    bool held = false;
    std::optional<wire::Request> request;
    const Duration idle_limit = std::min(session_.patience().usual(), failing ? kSoon : Duration::max());
    failing = !retrier.attempt([&] { held = listen(*client, url, idle_limit, request); });
    if (request) {
      // The reply gets the door's connection, which is sure to be open. The next request comes to the other door.
      client = std::make_shared<http::Client>(relay_.http(), stop);
      admit_(*std::move(request));
    }
    if (failing) {
      retrier.pause();
    } else if (held) {
      session_.meter().clear_hold_up();
      while_taken.reset();
    } else {
      session_.clock().sleep(while_taken.next(), stop);
    }
  }
}

/// Waits for one message, which is left in `request` unless it is a ping, and returns whether the door was ours. A dead
/// GET on a door, our own included, is cleared only by a PUT, so a door that is idle or taken gets a ping.
bool RequestListener::listen(http::Client& client, const std::string& url, Duration idle_limit,
                             std::optional<wire::Request>& request) {
  const Clock& clock = session_.clock();
  const Duration grace = std::min<Duration>(session_.stall_timeout() / 4, 1s);
  const http::Call get(client, {.url = url, .may_wait = true});
  while (!get.finished() && get.silence() < idle_limit) client.poll(std::min<Duration>(idle_limit - get.silence(), 1s));

  std::optional<http::Call> put;
  if (!get.finished()) {
    put.emplace(client, ping(url));
    while (!get.finished() && !put->finished()) {
      put->check_stall();
      client.poll();
    }
    piping::linger(client, get, clock, grace);
    if (!get.finished()) {
      if (!piping::is_path_taken(put->response())) piping::require_relay_answer(put->response());
      return false;
    }
  }
  if (piping::is_path_taken(get.response())) {
    if (!put) put.emplace(client, ping(url));
    while (put->response().status == 0 && !put->finished()) {
      put->check_stall();
      client.poll();
    }
    piping::linger(client, *put, clock, grace / 4);
    return false;
  }
  piping::require_relay_answer(get.response());

  std::optional<wire::Request> message =
      wire::open_request(relay_.code(), get.response().header(piping::kMessageHeader).value_or(""));
  if (!message) {
    session_.notice(Severity::detail, NoticeCode::diagnostic, "ignored a message that is damaged or not for this code");
    return false;
  }
  if (const auto* other = std::get_if<wire::Ping>(&message->body)) {
    const bool foreign = other->run != own_.run;
    if (foreign) hear(*other);
    if (put) piping::linger(client, *put, clock, grace);
    put.reset();
    if (foreign) answer(client, url);
  } else {
    request = std::move(message);
  }
  return true;
}

/// Leaves a ping at the door for another sender's next GET. If the door were reopened at once, the other would find it
/// taken every time, and never hear of this one.
void RequestListener::answer(http::Client& client, const std::string& url) {
  const http::Call put(client, ping(url));
  piping::linger(client, put, session_.clock(), std::min<Duration>(session_.stall_timeout(), Backoff::kLongest + 1s));
}

http::Request RequestListener::ping(const std::string& url) {
  const std::lock_guard lock(mutex_);
  return piping::message_to(url, wire::seal_request(relay_.code(), wire::encode({.body = own_})));
}

void RequestListener::hear(const wire::Ping& other) {
  std::unique_lock lock(mutex_);
  // Any ping could be an old one, replayed. One that names this run comes from a sender that is alive.
  const bool alive = other.heard == own_.run;
  const bool earlier = std::tie(other.started_ms, other.run) < std::tie(own_.started_ms, own_.run);
  own_.heard = other.run;
  lock.unlock();
  if (alive && earlier) {
    throw Error(ErrorKind::remote, "another sender is already using this code. Stop it, or send with a new code",
                ErrorCode::code_in_use);
  }
  if (alive || !earlier) {
    session_.notice_once(Severity::warning, NoticeCode::rival_sender,
                         "another sender has started with this code; this one carries on");
  }
}

}  // namespace ptx::sender
