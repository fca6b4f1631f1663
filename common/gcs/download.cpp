#include "common/gcs/download.hpp"

#include <algorithm>

#include "common/base/binary.hpp"
#include "common/base/text.hpp"
#include "common/gcs/crc32c.hpp"
#include "common/gcs/number.hpp"

namespace ptx::gcs {
namespace {

constexpr std::size_t kMostErrorBytes = 64 * kKiB;

/// A of "bytes A-Z/SIZE".
std::optional<std::uint64_t> start_of_range(std::string_view range, std::uint64_t size) {
  constexpr std::string_view kUnit = "bytes ";
  if (!range.starts_with(kUnit) || !range.ends_with(cat('/', size))) return std::nullopt;
  range.remove_prefix(kUnit.size());
  return parse_number(range.substr(0, range.find('-')));
}

}  // namespace

Download::Download(Connection& connection, const Object& object, std::uint64_t begin, std::uint64_t end, Sink sink)
    : connection_(connection), object_(object), next_(begin), end_(end), sink_(std::move(sink)) {
  request_rest();
}

void Download::request_rest() {
  http::Request request = connection_.read_request(object_.name, cat("alt=media&generation=", object_.generation));
  request.headers.emplace_back("Range", cat("bytes=", next_, '-', end_ - 1));
  // Otherwise the server unpacks the object and ignores the range.
  if (object_.gzipped) request.headers.emplace_back("Accept-Encoding", "gzip");
  request.on_body = [this](const http::Response& response, ByteView bytes) { take(response, bytes); };
  requested_from_ = next_;
  arriving_at_.reset();
  call_.emplace(connection_.client(), std::move(request));
}

std::optional<std::uint64_t> Download::start_of_body(const http::Response& response) const {
  const std::optional<std::string_view> generation = response.header("x-goog-generation");
  if (generation && parse_number(*generation) != object_.generation) return std::nullopt;
  if (response.status == 206) return start_of_range(response.header("content-range").value_or(""), object_.size);
  const bool whole = parse_number(response.header("content-length").value_or("")) == object_.size;
  if (response.status == 200 && whole && (generation || !response.is_login_page())) return 0;
  return std::nullopt;
}

void Download::take(const http::Response& response, ByteView bytes) {
  if (!arriving_at_) arriving_at_ = start_of_body(response);
  if (!arriving_at_) {
    error_body_ += text_of(bytes);
    if (error_body_.size() <= kMostErrorBytes) return;
    throw response.is_login_page() ? Error(ErrorKind::link, std::string(http::kLoginPageReason)) : garbled_answer();
  }
  const std::uint64_t from = *arriving_at_;
  *arriving_at_ += bytes.size();
  if (from > next_ && next_ < end_) throw garbled_answer();
  const std::uint64_t until = std::min(*arriving_at_, end_);
  if (until <= next_) return;
  const ByteView wanted = bytes.subspan(next_ - from, until - next_);
  next_ = until;
  sink_(wanted);
}

bool Download::finished() {
  if (!call_->finished()) {
    // The rest of an overlong answer is not worth waiting for.
    if (next_ == end_ && arriving_at_ > end_) return true;
    call_->check_stall();
    return false;
  }
  if (next_ == requested_from_) {
    http::Response response = call_->response();
    response.body = error_body_;
    connection_.check(response, Action::read, object_.name);
    throw garbled_answer();
  }
  connection_.bucket().credentials().note_accepted();
  if (next_ == end_) return true;
  request_rest();
  return false;
}

void Download::wait() {
  while (!finished()) connection_.client().poll();
}

void download_all(Connection& connection, const Object& object, const Download::Sink& sink) {
  std::uint64_t done = 0;
  Retrier retrier(connection.session(), connection.stop());
  retrier.persist([&] {
    if (done == object.size) return;
    Download(connection, object, done, object.size, [&](ByteView more) {
      sink(more);
      done += more.size();
      retrier.progressed();
      connection.session().meter().note_progress();
    }).wait();
  });
}

Bytes download_whole(Connection& connection, const Object& object) {
  constexpr int kMostTries = 8;
  for (int tries = 0; tries < kMostTries; ++tries) {
    Bytes bytes;
    download_all(connection, object, [&](ByteView more) { append(bytes, more); });
    if (crc32c(bytes) == object.crc32c) return bytes;
  }
  throw Malformed("it does not match its checksum");
}

}  // namespace ptx::gcs
