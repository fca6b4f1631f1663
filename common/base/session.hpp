#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <mutex>
#include <set>
#include <string>

#include "common/base/clock.hpp"
#include "common/base/meter.hpp"
#include "common/base/patience.hpp"
#include "common/base/rate_limiter.hpp"
#include "ptx/ptx.hpp"

namespace ptx {

/// What all the threads of one transfer share: its options, its clock, its stop and its way to the observer.
/// Thread-safe. `options` and `clock` must outlive it.
class Session {
 public:
  Session(const Options& options, Clock& clock);

  /// Runs `transfer` on a thread of its own, while this one reports progress and enforces Options::timeout.
  /// Fills in Result::elapsed.
  Result run(const std::function<Result()>& transfer);

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] Duration stall_timeout() const { return options_.stall_timeout; }
  /// With the server's answers.
  [[nodiscard]] Patience& patience() { return patience_; }
  /// Counts the times that a server said it was too busy.
  [[nodiscard]] std::atomic<unsigned>& refusals() { return refusals_; }
  /// Counts the writes and deletions that a store was sent and did not answer, and so may yet carry out.
  [[nodiscard]] std::atomic<unsigned>& unanswered_writes() { return unanswered_writes_; }
  [[nodiscard]] Clock& clock() const { return clock_; }
  [[nodiscard]] const Stop& stop() const { return stop_; }
  /// Requested by Control::finish().
  [[nodiscard]] const Stop& finish() const;
  /// Passes each Control::saved() to `take`, on the caller's thread and one at a time. Null ends that, and waits for a
  /// call that is under way.
  void take_saves(std::function<void(const Saved&)> take) const;
  [[nodiscard]] Meter& meter() { return meter_; }
  [[nodiscard]] RateLimiter& limiter() { return limiter_; }

  // These reach the observer and never throw. Hold no lock that a Stop::Waker takes while you call them.
  void overview(const Overview& overview);
  void report(const FileReport& report);
  void ready(const Checkpoint& checkpoint, Use use);
  void notice(Severity severity, NoticeCode code, const std::string& text);
  /// Drops a text that was given before.
  void notice_once(Severity severity, NoticeCode code, const std::string& text);
  /// notice_once() of a reason why little moves, which the other end should hear too.
  void explain(Severity severity, NoticeCode code, const std::string& text);
  /// The last such text, or "" if it is over half a minute old.
  [[nodiscard]] std::string explanation();

 private:
  template <typename Callback, typename... Arguments>
  void emit(const Callback& callback, const Arguments&... arguments);
  void abort(std::exception_ptr reason);

  const Options& options_;
  Clock& clock_;
  Stop stop_;
  Meter meter_;
  RateLimiter limiter_;
  Patience patience_;
  std::atomic<unsigned> refusals_ = 0;
  std::atomic<unsigned> unanswered_writes_ = 0;
  std::mutex mutex_;
  std::string explanation_;
  Instant explained_at_;
  std::set<std::string> noticed_;
  std::exception_ptr abort_reason_;
};

}  // namespace ptx
