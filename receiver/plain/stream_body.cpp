#include "receiver/plain/stream_body.hpp"

#include <charconv>

#include "common/base/text.hpp"
#include "common/plain/headers.hpp"

namespace ptx::receiver {
namespace {

/// The size that the response declares. libcurl fails a body that stops short of it, or of its last chunk.
std::optional<std::uint64_t> size_of(const http::Response& response, const ReceiveOptions& options) {
  if (ascii_lower(response.header("transfer-encoding").value_or("")).ends_with("chunked")) return std::nullopt;
  const std::string_view text = response.header("content-length").value_or("");
  std::int64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error == std::errc() && end == text.data() + text.size() && size >= 0) return size;
  if (!options.sha256.empty()) return std::nullopt;
  throw Error(
      ErrorKind::remote,
      "the server gives the stream neither a length nor an end mark, so a cut would look like its end. Give its "
      "digest with --sha256, or use another relay");
}

}  // namespace

StreamBody::StreamBody(const http::Response& response, std::string name, const ReceiveOptions& options,
                       Session& session)
    : options_(options), meter_(session.meter()), name_(std::move(name)), size_(size_of(response, options)) {
  session.overview({.files = 1, .bytes = size_.value_or(0)});
  meter_.set_file(name_);
  meter_.set_activity(Activity::moving);
}

void StreamBody::write(ByteView bytes) {
  sha256_.update(bytes);
  store(received_, bytes);
  received_ += bytes.size();
  meter_.count_moved(bytes.size());
  meter_.count_carried(bytes.size());
  meter_.set_position(received_, size_.value_or(0));
}

std::string StreamBody::checked_digest() {
  std::string digest = to_hex(sha256_.finish());
  if (!options_.sha256.empty() && digest != ascii_lower(options_.sha256)) {
    throw Error(ErrorKind::remote,
                cat("the SHA-256 of ", quote(name_), " is ", digest, ", not ", options_.sha256,
                    ", so it was not saved. Check the digest, and send it again"),
                ErrorCode::wrong_digest);
  }
  return digest;
}

std::string name_of_stream(const http::Response& response, const std::string& url_name) {
  return plain::name_in_disposition(response.header("content-disposition").value_or("")).value_or(url_name);
}

}  // namespace ptx::receiver
