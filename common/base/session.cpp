#include "common/base/session.hpp"

#include "common/base/text.hpp"
#include "common/base/thread_group.hpp"

namespace ptx {

struct Control::State {
  Stop cancel;
  Stop finish;
  std::mutex saving;
  std::function<void(const Saved&)> take_save;
};

Control::Control() : state_(std::make_shared<State>()) {}
void Control::cancel() const { state_->cancel.request(); }
void Control::finish() const { state_->finish.request(); }

void Control::saved(const Saved& save) const {
  const std::lock_guard lock(state_->saving);
  if (!state_->take_save) throw Error(ErrorKind::usage, "no watch is running that could send this save. Start one");
  state_->take_save(save);
}

Session::Session(const Options& options, Clock& clock)
    : options_(options),
      clock_(clock),
      stop_(&options.control.state_->cancel),
      meter_(clock),
      limiter_(clock, options.limit_rate),
      patience_(options.stall_timeout) {}

const Stop& Session::finish() const { return options_.control.state_->finish; }

void Session::take_saves(std::function<void(const Saved&)> take) const {
  const std::lock_guard lock(options_.control.state_->saving);
  options_.control.state_->take_save = std::move(take);
}

template <typename Callback, typename... Arguments>
void Session::emit(const Callback& callback, const Arguments&... arguments) {
  if (!callback) return;
  try {
    const std::lock_guard lock(mutex_);
    if (!abort_reason_) callback(arguments...);
  } catch (...) {
    abort(std::current_exception());
  }
}

void Session::abort(std::exception_ptr reason) {
  {
    const std::lock_guard lock(mutex_);
    if (!abort_reason_) abort_reason_ = std::move(reason);
  }
  stop_.request();
}

Result Session::run(const std::function<Result()>& transfer) {
  constexpr Duration kProgressInterval = 250ms;
  const Instant began = clock_.now();
  std::optional<Result> result;
  ThreadGroup worker(stop_);
  worker.spawn([&] {
    result = transfer();
    worker.stop().request();
  });
  while (!worker.stop().wait_for(kProgressInterval)) {
    const Progress progress = meter_.sample();
    emit(options_.observer.on_progress, progress);
    if (options_.timeout && meter_.since_progress() > *options_.timeout) {
      const std::string waited = format_duration(std::chrono::ceil<std::chrono::seconds>(*options_.timeout));
      const std::string cause = progress.reason.empty() ? "" : cat(" (", progress.reason, ")");
      abort(std::make_exception_ptr(
          Error(ErrorKind::link, cat("gave up after ", waited, " without progress", cause), ErrorCode::timed_out)));
    }
  }
  worker.join();
  if (abort_reason_) std::rethrow_exception(abort_reason_);
  if (!result) throw Error(ErrorKind::cancelled, "stopped");
  result->elapsed = std::chrono::duration_cast<std::chrono::milliseconds>(clock_.now() - began);
  return *std::move(result);
}

void Session::overview(const Overview& overview) { emit(options_.observer.on_overview, overview); }

void Session::report(const FileReport& report) { emit(options_.observer.on_file, report); }

void Session::ready(const Checkpoint& checkpoint, Use use) { emit(options_.observer.on_ready, checkpoint, use); }

void Session::notice(Severity severity, NoticeCode code, const std::string& text) {
  emit(options_.observer.on_notice, severity, text);
  emit(options_.observer.on_coded_notice, Notice{severity, code, text});
}

void Session::notice_once(Severity severity, NoticeCode code, const std::string& text) {
  constexpr std::size_t kMostRemembered = 4096;
  {
    const std::lock_guard lock(mutex_);
    if (noticed_.size() == kMostRemembered) noticed_.clear();
    if (!noticed_.insert(text).second) return;
  }
  notice(severity, code, text);
}

void Session::explain(Severity severity, NoticeCode code, const std::string& text) {
  notice_once(severity, code, text);
  const std::lock_guard lock(mutex_);
  explanation_ = text;
  explained_at_ = clock_.now();
}

std::string Session::explanation() {
  const std::lock_guard lock(mutex_);
  return clock_.now() - explained_at_ < 30s ? explanation_ : "";
}

}  // namespace ptx
