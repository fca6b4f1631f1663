#include "common/http/context.hpp"

#include <curl/curl.h>

#include <new>

#include "common/base/text.hpp"
#include "common/http/message.hpp"
#include "common/http/trust.hpp"

namespace ptx::http {

Connections::Connections() : multi(curl_multi_init()) {
  if (multi == nullptr) throw std::bad_alloc();
  curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, 3L);
#if CURL_AT_LEAST_VERSION(8, 20, 0)
  // From this version on, the threads that look names up belong to the multi handle.
  curl_multi_setopt(multi, CURLMOPT_QUICK_EXIT, 1L);
#endif
}

Connections::~Connections() { curl_multi_cleanup(multi); }

Context::Context(Session& session, std::string ca_file) : session_(session), ca_file_(std::move(ca_file)) {
  if (!session.options().ca_file.empty()) ca_file_ = session.options().ca_file;
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (initialised != CURLE_OK) throw Error(ErrorKind::remote, cat("libcurl failed: ", curl_easy_strerror(initialised)));
}

std::unique_ptr<Connections> Context::take_connections() {
  const std::lock_guard lock(mutex_);
  const Instant oldest = session_.clock().now() - Connections::kLongestIdle;
  std::erase_if(idle_, [&](const auto& connections) { return connections->last_used < oldest; });
  if (idle_.empty()) return std::make_unique<Connections>();
  std::unique_ptr<Connections> latest = std::move(idle_.back());
  idle_.pop_back();
  return latest;
}

void Context::return_connections(std::unique_ptr<Connections> connections) {
  const std::lock_guard lock(mutex_);
  if (throttle_.is_active()) idle_.clear();
  idle_.push_back(std::move(connections));
}

Duration Context::try_to_start() {
  const std::lock_guard lock(mutex_);
  return throttle_.try_to_start(session_.clock().now());
}

bool Context::is_throttled() {
  const std::lock_guard lock(mutex_);
  return throttle_.is_active();
}

void Context::note_answer(const std::string& host, long status, Duration retry_after, bool over_tls) {
  has_worked_ = true;
  if (over_tls) tls_has_worked_ = true;
  const bool is_busy = status == 429 || status == 503;
  {
    const std::lock_guard lock(mutex_);
    is_busy ? throttle_.note_refusal(session_.clock().now(), retry_after) : throttle_.note_answer();
  }
  if (!is_busy) return;
  ++session_.refusals();
  session_.explain(
      Severity::note, NoticeCode::server_busy,
      cat(explain_status(printable(host), status), ", so ptx waits, slows down and uses fewer connections"));
}

const std::string& Context::certificates() {
  // Not std::call_once: with some C libraries, an exception that leaves it aborts or hangs the process.
  const std::lock_guard lock(mutex_);
  if (!certificates_) certificates_ = trusted_certificates(ca_file_);
  return *certificates_;
}

}  // namespace ptx::http
