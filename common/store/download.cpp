#include "common/store/download.hpp"

#include <algorithm>
#include <list>

#include "common/base/text.hpp"
#include "common/model/limits.hpp"
#include "common/platform/calendar.hpp"
#include "common/store/number.hpp"

namespace ptx::store {
namespace {

constexpr std::size_t kMostErrorBytes = 64 * kKiB;
/// Each object costs a round trip, so reads of about one chunk overlap. A client keeps this many connections open.
constexpr std::size_t kMostShortReads = 3;
constexpr std::uint64_t kLongestShortRead = kDefaultChunk + kKiB;

/// A of "bytes A-Z/SIZE".
std::optional<std::uint64_t> start_of_range(std::string_view range, std::uint64_t size) {
  constexpr std::string_view kUnit = "bytes ";
  if (!range.starts_with(kUnit) || !range.ends_with(cat('/', size))) return std::nullopt;
  range.remove_prefix(kUnit.size());
  return parse_number(range.substr(0, range.find('-')));
}

class Download {
 public:
  Download(http::Client& client, DownloadApi& api, const Read& read)
      : client_(client), api_(api), read_(read), object_(*read.object), next_(read.begin) {
    request_rest();
  }

  [[nodiscard]] bool is_short() const { return read_.end - read_.begin <= kLongestShortRead; }

  /// Does not block; the client must be polled between calls.
  bool finished() {
    try {
      return advance();
    } catch (const Refusal& refusal) {
      if (!read_.on_refusal) throw;
      read_.on_refusal(refusal);
      return true;
    }
  }

 private:
  void request_rest() {
    // Credentials do not follow a redirect.
    http::Request request = redirect_.empty() ? api_.request_for(object_) : http::Request{.url = redirect_};
    request.headers.emplace_back("Range", cat("bytes=", next_, '-', read_.end - 1));
    request.on_body = [this](const http::Response& response, ByteView bytes) { take(response, bytes); };
    requested_from_ = next_;
    arriving_at_.reset();
    error_body_.clear();
    call_.emplace(client_, std::move(request));
  }

  [[nodiscard]] std::optional<std::uint64_t> start_of_body(const http::Response& response) const {
    const std::optional<bool> same = redirect_.empty() ? api_.names_version(response, object_) : std::nullopt;
    if (same == false) return std::nullopt;
    // rclone answers a range with 200.
    const std::optional<std::string_view> range = response.header("content-range");
    if (response.status == 206 || (response.status == 200 && range))
      return start_of_range(range.value_or(""), object_.size);
    const bool whole = parse_number(response.header("content-length").value_or("")) == object_.size;
    if (response.status == 200 && whole && (same == true || !response.is_login_page())) return 0;
    return std::nullopt;
  }

  void take(const http::Response& response, ByteView bytes) {
    if (!arriving_at_) arriving_at_ = start_of_body(response);
    if (!arriving_at_) {
      error_body_ += text_of(bytes);
      if (error_body_.size() <= kMostErrorBytes) return;
      explain(response);
      throw garbled_answer();
    }
    const std::uint64_t from = *arriving_at_;
    *arriving_at_ += bytes.size();
    if (from > next_ && next_ < read_.end) throw garbled_answer();
    const std::uint64_t until = std::min(*arriving_at_, read_.end);
    if (until <= next_) return;
    const ByteView wanted = bytes.subspan(next_ - from, until - next_);
    next_ = until;
    read_.sink(wanted);
  }

  /// Returns only for a redirect, which is followed once.
  void explain(http::Response response) {
    if (redirect_.empty()) {
      response.body = error_body_;
      redirect_ = api_.explain_or_redirect(response, object_);
    } else if (response.status == 416 || (response.status == 206 && !arriving_at_)) {
      throw Refusal(Refusal::Cause::gone, cat(quote(object_.name), " has changed its size"));
    } else {
      throw Error(ErrorKind::link, response.is_login_page()
                                       ? std::string(http::kLoginPageReason)
                                       : http::explain_status("the download server", response.status));
    }
  }

  bool advance() {
    if (!call_->finished()) {
      // The rest of an overlong answer is not worth waiting for.
      if (next_ == read_.end && arriving_at_ > read_.end) return true;
      call_->check_stall();
      return false;
    }
    next_ == requested_from_ ? explain(call_->response()) : api_.note_success();
    if (next_ == read_.end) return true;
    request_rest();
    return false;
  }

  http::Client& client_;
  DownloadApi& api_;
  const Read& read_;
  const Object& object_;
  std::uint64_t next_;  ///< The first byte that the sink has not had.
  std::string redirect_;

  std::uint64_t requested_from_ = 0;
  std::optional<std::uint64_t> arriving_at_;  ///< The offset of the response's next byte, if it carries the object.
  std::string error_body_;
  std::optional<http::Call> call_;
};

}  // namespace

std::string explain_refusal(long status, std::string text, std::initializer_list<std::string_view> secrets) {
  constexpr std::size_t kShown = 400;
  for (const std::string_view secret : secrets) {
    if (secret.empty()) continue;
    for (std::size_t at = text.find(secret); at != std::string::npos; at = text.find(secret, at + 1)) {
      text.replace(at, secret.size(), "*");
    }
  }
  text.erase(text.find_last_not_of(". \r\n") + 1);
  return cat("status ", status, text.empty() ? "" : ": ", printable(text.substr(0, kShown)));
}

std::optional<std::int64_t> parse_time(const std::string& text, const char* format) {
  return to_nanoseconds(platform::parse_utc_time(text, format));
}

void PageCount::add(bool has_advanced) {
  constexpr std::uint64_t kMostPages = 10'000;
  constexpr std::uint64_t kMostIdlePages = 200;  // A bucket that keeps old versions gives empty pages for those.
  idle_pages_ = has_advanced ? 0 : idle_pages_ + 1;
  if (++pages_ <= kMostPages && idle_pages_ <= kMostIdlePages) return;
  throw Refusal(
      Refusal::Cause::other,
      cat("the list of ", quote(location_.url()), " does not end: ptx reads at most ", kMostPages, " pages, and ",
          kMostIdlePages, " in a row with nothing new. Check the server and any proxy, or name a smaller folder"));
}

http::Response write_once(Session& session, const std::function<http::Response()>& request) {
  try {
    http::Response response = request();
    if (response.status == 502 || response.status == 504) ++session.unanswered_writes();  // A proxy has given up.
    return response;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::link) ++session.unanswered_writes();
    throw;
  }
}

std::optional<Bytes> glance_at(http::Client& client, const std::function<http::Request()>& make_request) {
  try {
    http::Request request = make_request();
    request.most_body_bytes = kMiB;
    const http::Response response = client.perform(std::move(request));
    if (response.status == 200) return Bytes(response.body.begin(), response.body.end());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::link) throw;
  }
  return std::nullopt;
}

void download(http::Client& client, DownloadApi& api, std::span<const Read> reads) {
  std::list<Download> running;
  const auto has_room = [&] {
    return running.empty() || (running.size() < kMostShortReads && running.back().is_short());
  };
  for (auto next = reads.begin(); next != reads.end() || !running.empty();) {
    while (next != reads.end() && has_room()) running.emplace_back(client, api, *next++);
    client.poll();
    running.remove_if([](Download& one) { return one.finished(); });
  }
}

}  // namespace ptx::store
