#include "common/base/retry.hpp"

#include <utility>

#include "common/base/text.hpp"

namespace ptx {

bool Retrier::attempt(const std::function<void()>& attempt) {
  stop_.check();
  attempt_began_ = session_.clock().now();
  try {
    attempt();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::link) throw;
    last_failure_ = error.what();
    session_.notice(Severity::detail, NoticeCode::retrying, "will retry: " + last_failure_);
    const auto* absent = dynamic_cast<const PeerAbsent*>(&error);
    if (absent != nullptr) {
      session_.meter().hold_up(Activity::waiting, {absent->reason, last_failure_});
    } else {
      session_.meter().hold_up(Activity::reconnecting, {Reason::link_failed, last_failure_});
    }
    return false;
  }
  progressed();
  return true;
}

void Retrier::pause() { session_.clock().sleep(backoff_.next() - (session_.clock().now() - attempt_began_), stop_); }

bool Retrier::persist(const std::function<void()>& attempt, std::optional<Duration> patience) {
  const Instant began = session_.clock().now();
  while (!this->attempt(attempt)) {
    if (patience && session_.clock().now() - began >= *patience) return false;
    pause();
  }
  session_.meter().clear_hold_up();
  return true;
}

void make_first_contact(Session& session, std::string_view server, std::string_view advice,
                        const std::function<void()>& attempt) {
  Retrier retrier(session, session.stop());
  unsigned refusals = 0;
  do {
    if (retrier.persist(attempt, std::min<Duration>(4 * session.stall_timeout(), 10s))) return;
  } while (std::exchange(refusals, session.refusals()) != session.refusals());
  throw Error(ErrorKind::remote, cat("cannot reach ", printable(server), ": ", retrier.last_failure(), ". ", advice),
              ErrorCode::unreachable);
}

}  // namespace ptx
