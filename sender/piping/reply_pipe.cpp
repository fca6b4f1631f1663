#include "sender/piping/reply_pipe.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "common/base/backoff.hpp"
#include "common/base/thread_group.hpp"
#include "common/wire/reply.hpp"

namespace ptx::sender {
namespace {

constexpr std::size_t kFlushBytes = 128 * kKiB;
/// A relay cannot tell that a waiting upload has closed once it holds about 60 kB of it, and the path then sticks. So
/// no more than this is sent until the relay says that the receiver is there.
constexpr std::size_t kMostBytesUnheard = 32 * kKiB;
/// From this round trip on, the first data for a receiver does not wait for that. Later waits overlap with other
/// replies.
constexpr Duration kFar = 100ms;
/// For a frame's own fields, and for the frames that end a reply.
constexpr std::size_t kSpareBytes = 2 * kKiB;
constexpr Duration kPulse = 25ms;

http::Request upload_to(std::string url, Duration patience) {
  // Megabytes of buffers lie between the two ends, so a slow receiver looks like long silences from here. It is the
  // receiver that judges stalls; this limit only frees the worker.
  return {.method = "PUT",
          .url = std::move(url),
          .headers = {{"Content-Type", "application/octet-stream"}},
          .streamed = true,
          .stall_timeout = std::max<Duration>(8 * patience, 2min)};
}

Duration patience_of(const wire::Request& request) { return std::chrono::milliseconds(request.patience_ms); }

[[noreturn]] void receiver_left() { throw Error(ErrorKind::link, "the receiver dropped a reply"); }

/// One attempt at a reply. While a slow disk holds the responder up, a second thread sends what is waiting and keeps
/// the receiver from taking the silence for a stall.
class ReplyPipe final : public Outlet {
 public:
  ReplyPipe(piping::Relay& relay, ReplyLimits& limits, const wire::Request& request, const Stop& stop)
      : session_(relay.session()),
        limits_(limits),
        stop_(stop),
        patience_(patience_of(request)),
        carries_payload_(std::holds_alternative<wire::GetData>(request.body) &&
                         !std::get<wire::GetData>(request.body).chunks.empty()),
        trusts_receiver_(carries_payload_ && limits.has_new_receiver.exchange(false) &&
                         session_.patience().quickest() > kFar),
        client_(relay.http(), stop),
        call_(client_, upload_to(relay.reply_url(request.id), session_.patience().usual())),
        writer_(relay.code(), request.id),
        began_at_(session_.clock().now()),
        flushed_at_(began_at_),
        pulse_(stop) {}

  void run(const ReplyFiller& fill) {
    if (const std::string remark = session_.explanation(); !remark.empty()) writer_.add(wire::Remark{remark});
    pulse_.spawn([this] { keep_alive(); });
    try {
      fill(*this, pulse_.stop());
    } catch (const Error&) {
      end_pulse();  // Its own failure is the cause.
      throw;
    }
    end_pulse();
    writer_.add(wire::End{});
    flush();
    if (waited_for_receiver_) limits_.buffers = status() == 0;
    call_.end_body();
    // A reply that nobody fetches must not keep its place on a relay that has few.
    while (!call_.finished() && !has_receiver()) {
      if (status() != 0 && call_.silence() > longest_for_receiver()) receiver_left();
      call_.check_stall();
      client_.poll();
    }
    piping::require_relay_answer(call_.wait());
  }

  void send(const wire::Frame& frame) override {
    const std::lock_guard lock(mutex_);
    writer_.add(frame);
    has_frames_ = true;
    if (writer_.pending().size() >= kFlushBytes || std::holds_alternative<wire::Hashes>(frame)) flush();
  }

  bool has_room_for(std::size_t bytes) override {
    const std::lock_guard lock(mutex_);
    const Instant now = session_.clock().now();
    if (sent_ + writer_.pending().size() + bytes + kSpareBytes > limits_.most_bytes(now)) return false;
    // Behind a proxy that buffers, the receiver hears nothing until the reply has ended.
    const bool is_late = status() == 0 && now - began_at_ > patience_ / 2 + session_.patience().slowest();
    return !is_late || (bytes != 0 && !has_frames_);
  }

  /// Of the relay's answer, or 0 while there is none.
  [[nodiscard]] long status() const { return call_.response().status; }
  [[nodiscard]] std::uint64_t bytes_sent() const { return sent_; }

 private:
  void end_pulse() {
    pulse_.stop().request();
    pulse_.join();
  }

  void keep_alive() {
    const Duration interval = std::clamp<Duration>(patience_ / 3, kPulse, 10s);
    while (!pulse_.stop().wait_for(kPulse)) {
      const std::unique_lock lock(mutex_, std::try_to_lock);
      if (!lock) continue;
      if (status() == 0) client_.poll(Duration::zero());
      if (writer_.pending().empty() && session_.clock().now() - flushed_at_ >= interval) writer_.add(wire::KeepAlive{});
      if (!writer_.pending().empty()) flush();
    }
  }

  [[nodiscard]] bool has_receiver() const { return call_.response().body.find("Start sending") != std::string::npos; }
  [[nodiscard]] bool may_stream() const { return trusts_receiver_ || waited_for_receiver_; }
  [[nodiscard]] Duration longest_for_receiver() const { return std::max(patience_, session_.patience().usual()); }

  void await_receiver() {
    waited_for_receiver_ = true;
    const Duration longest_for_headers = limits_.buffers ? Duration::zero() : 2 * session_.patience().slowest() + 500ms;
    while (!has_receiver()) {
      if (status() != 0) piping::require_relay_answer(call_.response());
      if (status() == 0 && call_.silence() >= longest_for_headers) return;
      if (call_.finished() || call_.silence() > longest_for_receiver()) receiver_left();
      client_.poll();
    }
  }

  void flush() {
    RateLimiter& limiter = session_.limiter();
    ByteView rest = writer_.pending();
    writer_.clear();
    while (!rest.empty()) {
      if (sent_ == kMostBytesUnheard && !may_stream()) await_receiver();
      const std::size_t most = may_stream() ? rest.size() : kMostBytesUnheard - sent_;
      const ByteView slice = rest.first(std::min({rest.size(), most, limiter.slice()}));
      if (carries_payload_) limiter.admit(slice.size(), stop_);
      sent_ += slice.size();
      const bool taken = call_.write(slice);
      if (status() != 0) piping::require_relay_answer(call_.response());
      if (!taken) receiver_left();
      if (carries_payload_) session_.meter().count_moved(slice.size());
      rest = rest.subspan(slice.size());
    }
    flushed_at_ = session_.clock().now();
  }

  Session& session_;
  ReplyLimits& limits_;
  const Stop& stop_;
  const Duration patience_;  ///< The receiver's.
  const bool carries_payload_;
  const bool trusts_receiver_;
  std::mutex mutex_;
  http::Client client_;
  http::Call call_;
  wire::ReplyWriter writer_;
  const Instant began_at_;
  Instant flushed_at_;
  std::uint64_t sent_ = 0;
  bool has_frames_ = false;
  bool waited_for_receiver_ = false;
  ThreadGroup pulse_;
};

}  // namespace

void send_reply(piping::Relay& relay, ReplyLimits& limits, const wire::Request& request, const Stop& stop,
                const ReplyFiller& fill) {
  Session& session = relay.session();
  Clock& clock = session.clock();
  const Instant until = clock.now() + patience_of(request);
  Backoff backoff;
  for (bool was_cut = false;;) {
    {
      ReplyPipe pipe(relay, limits, request, stop);
      try {
        pipe.run(fill);
        if (std::holds_alternative<wire::List>(request.body)) limits.has_new_receiver = true;
        return;
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::link) throw;
        if (pipe.status() == 413) {
          limits.note_too_large(pipe.bytes_sent(), clock.now());
          session.explain(Severity::warning, NoticeCode::proxy_limit,
                          "a proxy in front of the relay refuses large requests (HTTP 413), so replies are cut to fit, "
                          "which is slower. In nginx, lift the limit with `client_max_body_size 0`");
        } else if (pipe.status() > 200) {
          session.meter().hold_up(Activity::reconnecting, {Reason::link_failed, error.what()});
        }
        // An idle connection may have been closed just as it was used again.
        const bool is_new_cut = pipe.status() == 0 && !std::exchange(was_cut, true);
        if ((pipe.status() <= 400 && !is_new_cut) || clock.now() > until) throw;
      }
    }
    clock.sleep(backoff.next(), stop);
  }
}

}  // namespace ptx::sender
