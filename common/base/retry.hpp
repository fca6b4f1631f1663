// The one place that repeats failed work. Transports only classify: ErrorKind::link is worth another attempt.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>

#include "common/base/backoff.hpp"
#include "common/base/session.hpp"

namespace ptx {

/// The link works, but nobody is at its other end yet.
class PeerAbsent : public Error {
 public:
  PeerAbsent(Reason why, const std::string& message) : Error(ErrorKind::link, message), reason(why) {}

  Reason reason;
};

/// Runs attempts for one thread, shows link failures on the progress line, and pauses between them.
class Retrier {
 public:
  Retrier(Session& session, const Stop& stop) : session_(session), stop_(stop) {}

  /// Runs `attempt` once, and returns whether it got through. Errors of other kinds than `link` pass through.
  bool attempt(const std::function<void()>& attempt);
  /// Waits after a failed attempt, less the time that the attempt itself took.
  void pause();
  /// Call when an attempt achieved something, even if it fails later, so that the next pause is short.
  void progressed() { backoff_.reset(); }

  /// Repeats `attempt` until it gets through. Returns false if `patience` ran out first.
  bool persist(const std::function<void()>& attempt, std::optional<Duration> patience = std::nullopt);

  [[nodiscard]] const std::string& last_failure() const { return last_failure_; }

 private:
  Session& session_;
  const Stop& stop_;
  Backoff backoff_;
  Instant attempt_began_;
  std::string last_failure_;
};

/// Repeats `attempt` against a server that has not answered yet. If it stays silent, as it would after a typo in its
/// address, this throws ErrorKind::remote. One that says it is busy is waited for. `attempt` must itself give up after
/// first_contact_stall() of silence.
void make_first_contact(Session& session, std::string_view server, std::string_view advice,
                        const std::function<void()>& attempt);
/// Longer than the stall time, since nothing is known yet of how long answers take.
inline Duration first_contact_stall(const Session& session) {
  return std::max<Duration>(session.stall_timeout() + 5s, 10s);
}

}  // namespace ptx
