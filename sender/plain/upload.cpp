#include "sender/plain/upload.hpp"

#include <algorithm>

#include "common/base/retry.hpp"

namespace ptx::sender {
namespace {

/// A proxy that buffers shows nothing of the relay's answer until it has had the body.
constexpr Duration kLongestWaitForHeaders = 5s;
constexpr Duration kLongestWaitForWords = 1s;
constexpr Duration kLookInterval = 250ms;
constexpr std::size_t kLargestWrite = 256 * kKiB;

http::Request logging_to(RelayLog& log, http::Request request) {
  request.on_body = [&log](const http::Response&, ByteView bytes) { log.add(text_of(bytes)); };
  return request;
}

}  // namespace

void RelayLog::add(std::string_view more) {
  constexpr std::size_t kKept = 1024;
  text += more;
  const auto says = [this](std::string_view words) { return text.find(words) != std::string::npos; };
  receiver_came = receiver_came || says("Start sending");
  receiver_left = receiver_left || says("aborted") || says("halfway");
  says_halfway = says_halfway || says("halfway disconnected");
  succeeded = succeeded || says("successfully");
  failed = failed || says("[ERROR]");
  if (text.size() > kKept) text.erase(0, text.size() - kKept);
}

PlainUpload::Posting::Posting(http::Client& client, const http::Request& request)
    : call(client, logging_to(log, request)) {
  if (request.streamed_size == 0U) call.end_body();
}

PlainUpload::PlainUpload(plain::RelayPath& path, http::Headers headers, std::optional<std::uint64_t> size,
                         Session& session)
    : path_(path),
      session_(session),
      request_{.method = "PUT",
               .url = path.url(),
               .headers = std::move(headers),
               .streamed = true,
               .streamed_size = size,
               .stall_timeout = plain::stream_patience(session)},
      offer_(std::make_unique<Posting>(path.client(), request_)) {}

void PlainUpload::check_response() {
  auto& [log, call] = *offer_;
  if (call.response().status != 0 && !plain::RelayPath::accepts(call.response())) {
    // libcurl does not finish a call whose body is being withheld, so the refusal's first line has to do.
    while (!call.finished() && log.text.find('\n') == std::string::npos && call.silence() < kLongestWaitForWords) {
      path_.client().poll();
    }
    path_.refused(call.response(), log.text);
  }
  const bool may_be_whole = log.says_halfway && written_ == request_.streamed_size;
  if (log.receiver_left && !may_be_whole) throw PeerAbsent(Reason::link_failed, "the receiver dropped out");
}

/// Nor does libcurl tell when the server closes such a call. Hanging up to call again could catch a receiver on its way
/// in, so a second offer asks instead: the relay refuses it for as long as it holds the first.
void PlainUpload::renew_if_lost() {
  auto second = std::make_unique<Posting>(path_.client(), request_);
  while (second->call.response().status == 0 && !offer_->log.receiver_came) {
    if (second->call.finished() || second->call.silence() > plain::stream_patience(session_)) {
      throw Error(ErrorKind::link, "the relay has stopped answering");
    }
    path_.client().poll();
  }
  if (!offer_->log.receiver_came && second->call.response().status != 400) offer_ = std::move(second);
}

bool PlainUpload::await_receiver(const std::function<bool()>& is_current) {
  Instant renewed_at = session_.clock().now();
  while (!offer_->log.receiver_came) {
    path_.client().poll(kLookInterval);
    const bool finished = offer_->call.finished();
    if (offer_->call.response().status == 0) {
      if (offer_->call.silence() > kLongestWaitForHeaders) break;
      continue;
    }
    check_response();
    path_.note_accepted();
    session_.meter().clear_hold_up();
    if (offer_->log.receiver_came) break;
    if (finished) throw Error(ErrorKind::link, "the relay stopped waiting for a receiver");
    if (!is_current()) return false;
    if (session_.clock().now() - renewed_at > session_.stall_timeout()) {
      renew_if_lost();
      renewed_at = session_.clock().now();
    }
  }
  path_.note_taken();
  return true;
}

void PlainUpload::write(ByteView bytes) {
  while (!bytes.empty()) {
    const ByteView slice = bytes.first(std::min({bytes.size(), session_.limiter().slice(), kLargestWrite}));
    session_.limiter().admit(slice.size(), session_.stop());
    const bool taken = offer_->call.write(slice);
    if (taken) written_ += slice.size();
    check_response();
    if (!taken) throw Error(ErrorKind::link, "the relay ended the stream early");
    session_.meter().count_moved(slice.size());
    session_.meter().note_progress();
    bytes = bytes.subspan(slice.size());
  }
}

void PlainUpload::finish() {
  offer_->call.end_body();
  offer_->call.wait();
  check_response();
  if (offer_->log.passed_on()) return;
  if (offer_->log.says_halfway) {
    return session_.notice(Severity::note, NoticeCode::stream_unconfirmed,
                           "this relay took the whole file, but cannot tell whether the receiver stayed to its end");
  }
  if (offer_->log.receiver_came) throw Error(ErrorKind::link, "the relay could not pass the stream on");
  throw Error(ErrorKind::remote,
              "the server took the stream, but did not answer as a Piping Server does. Check the URL",
              ErrorCode::not_a_relay);
}

}  // namespace ptx::sender
