#include "receiver/plain/stream_body.hpp"

#include "common/base/text.hpp"
#include "common/store/web/web_store.hpp"

namespace ptx::receiver {

StreamBody::StreamBody(const Opening& opening, Session& session)
    : meter_(session.meter()), name_(opening.name), expected_(opening.digest) {
  const std::string encoding = store::web::encoding_of(opening.response);
  // Some servers give this label to every file that is packed already.
  const bool is_packed_file = ascii_lower(name_).ends_with(".gz") || ascii_lower(name_).ends_with(".tgz");
  if (encoding == "gzip" && !is_packed_file) {
    gunzip_.emplace([this](std::uint64_t /*offset*/, ByteView bytes) { take_unpacked(bytes); }, session.stop());
  } else if (!encoding.empty() && encoding != "gzip") {
    throw Error(ErrorKind::remote, cat("the server has packed the file with ", quote(encoding),
                                       " unasked, and ptx unpacks only gzip. Fetch it with `curl --compressed`"));
  } else {
    size_ = store::web::length_of(opening.response);
  }
  // libcurl fails a body that stops short of its length, or of its last chunk.
  const bool is_chunked = ascii_lower(opening.response.header("transfer-encoding").value_or("")).ends_with("chunked");
  if (!size_ && !is_chunked && !gunzip_ && !expected_) {
    throw Error(
        ErrorKind::remote,
        "the server gives the stream neither a length nor an end mark, so a cut would look like its end. Give its "
        "digest with --sha256, or use another relay");
  }
  if (expected_.kind == crypto::FileDigest::Kind::md5) md5_.emplace();
  session.overview({.files = 1, .bytes = size_.value_or(0)});
  meter_.set_file(name_);
  meter_.set_activity(Activity::moving);
}

void StreamBody::write(ByteView bytes) {
  meter_.count_moved(bytes.size());
  gunzip_ ? gunzip_->feed(bytes) : take_unpacked(bytes);
}

void StreamBody::take_unpacked(ByteView bytes) {
  sha256_.update(bytes);
  if (md5_) md5_->update(bytes);
  store(received_, bytes);
  received_ += bytes.size();
  meter_.count_carried(bytes.size());
  meter_.set_position(received_, size_.value_or(0));
}

std::string StreamBody::checked_digest() {
  if (gunzip_) std::ignore = gunzip_->finish();
  std::string sha256 = to_hex(sha256_.finish());
  const std::string found = md5_ ? to_hex(md5_->finish()) : sha256;
  if (expected_ && found != expected_.hex) throw store::web::wrong_digest(name_, found, expected_.hex);
  return sha256;
}

}  // namespace ptx::receiver
