#include "common/store/google/upload.hpp"

#include <algorithm>
#include <utility>

#include "common/base/retry.hpp"
#include "common/base/text.hpp"
#include "common/crypto/primitives.hpp"
#include "common/store/download.hpp"
#include "common/store/number.hpp"
#include "common/store/saved_upload.hpp"

namespace ptx::store::google {
namespace {

constexpr int kMostBadUploads = 4;
constexpr int kMostPatience = 8;

/// One object's way to the server. Each step is one request, and leaves the state such that the next can follow
/// whether or not it got through.
class Upload {
 public:
  Upload(UploadApi& api, const UploadTask& task, Body& body, http::Client& client, Session& session, const Stop& stop)
      : api_(api), task_(task), body_(body), client_(client), session_(session), stop_(stop), retrier_(session, stop) {}

  void run();

 private:
  [[nodiscard]] bool is_small() const { return body_.size() <= kLargestSmallObject; }
  void step();
  void send_whole();
  void start();
  void ask_offset();
  void send_piece();

  http::Request piece_request(const std::string& range);
  http::Response send(http::Request request, ByteView head, std::uint64_t begin, std::uint64_t end, ByteView tail);
  void take_piece_answer(const http::Response& response, std::uint64_t most_stored);
  void take_final_answer(const http::Response& response);
  void conclude(const http::Response& response);
  void set_upload(std::string upload);
  void adapt_patience(bool advanced);

  UploadApi& api_;
  const UploadTask& task_;
  Body& body_;
  http::Client& client_;
  Session& session_;
  const Stop& stop_;
  Retrier retrier_;
  std::optional<SavedUpload> saved_;

  std::string upload_;                   ///< The path and query of the resumable upload, once there is one.
  bool inherited_ = false;               ///< Whether an earlier run started it, and it has not been asked about yet.
  std::optional<std::uint64_t> stored_;  ///< How much the server holds. Unknown after a failure.
  std::uint64_t most_stored_ = 0;
  std::uint64_t sent_until_ = 0;
  int patience_ = 1;  ///< In stall time-outs.
  int rejections_ = 0;

  bool ended_ = false;
};

void Upload::run() {
  std::optional<PieceSizer::UnderWay> place;
  if (!is_small()) {
    place.emplace(task_.sizer);
    upload_ = saved_.emplace(session_, task_.place, task_.version).upload();
  }
  inherited_ = !upload_.empty();
  const auto take_steps = [this] {
    while (!ended_) step();
  };
  while (!retrier_.attempt(take_steps)) {
    stored_.reset();
    if (is_small()) adapt_patience(false);
    retrier_.pause();
  }
  session_.meter().clear_hold_up();
  set_upload("");
}

void Upload::step() {
  if (is_small()) {
    send_whole();
  } else if (upload_.empty()) {
    start();
  } else if (!stored_) {
    ask_offset();
  } else {
    send_piece();
  }
}

void Upload::send_whole() {
  const std::string boundary = to_hex(crypto::random<std::array<std::uint8_t, 16>>());
  const std::string head =
      cat("--", boundary, "\r\nContent-Type: application/json; charset=UTF-8\r\n\r\n", api_.describe(true), "\r\n--",
          boundary, "\r\nContent-Type: application/octet-stream\r\n\r\n");
  const std::string tail = cat("\r\n--", boundary, "--\r\n");
  http::Request request = api_.first_request("multipart");
  request.headers.emplace_back("Content-Type", "multipart/related; boundary=" + boundary);
  take_final_answer(
      write_once(session_, [&] { return send(std::move(request), bytes_of(head), 0, body_.size(), bytes_of(tail)); }));
}

void Upload::start() {
  const std::string description = api_.describe(false);
  http::Request request = api_.first_request("resumable");
  request.headers.emplace_back("Content-Type", "application/json; charset=UTF-8");
  request.headers.emplace_back("X-Upload-Content-Length", cat(body_.size()));
  request.body = bytes_of(description);
  const http::Response response = client_.perform(std::move(request));
  // Google may label this empty answer as HTML, which is otherwise the sign of a login page.
  const auto uri = http::Url::parse(std::string(response.header("location").value_or("")));
  if (response.status != 200 || !uri || !uri->path.starts_with("/upload/")) {
    conclude(response);
    return;
  }
  // The host is left out, so that data goes only to the server that the user chose.
  set_upload(cat(uri->path, '?', uri->query));
  stored_ = most_stored_ = 0;
}

http::Request Upload::piece_request(const std::string& range) {
  http::Request request = api_.piece_request(upload_);
  request.headers.emplace_back("Content-Range", "bytes " + range);
  return request;
}

void Upload::ask_offset() {
  // With the total in place of the second star, this would commit the object unchecked.
  http::Request request = piece_request("*/*");
  request.body = ByteView();
  const http::Response response = client_.perform(std::move(request));
  // A finished upload goes on saying so, even when its object has been deleted. One that is forbidden may have been
  // started under credentials that have lapsed.
  const bool has_lapsed = response.status == 403 && !api_.signs_pieces();
  if (inherited_ && (response.status == 200 || response.status == 201 || has_lapsed) && !is_intercepted(response)) {
    set_upload("");
    return;
  }
  const std::uint64_t before = most_stored_;
  take_piece_answer(response, body_.size());
  if (std::exchange(inherited_, false) || !stored_) return;
  adapt_patience(most_stored_ > before);
  task_.sizer.note_stored(most_stored_ - before);
  task_.sizer.note_cut(most_stored_ - before, std::max(sent_until_, *stored_) - *stored_);
  sent_until_ = *stored_;
}

void Upload::send_piece() {
  // The checksum is needed before the last piece. Keeping that piece short spares the file a second reading.
  const std::uint64_t size = body_.size();
  const std::uint64_t begin = *stored_;
  const bool last = size - begin <= kGranule;
  const std::uint64_t most = task_.sizer.size(session_.patience().quickest());
  const std::uint64_t end = last ? size : begin + std::min(most, (size - begin - 1) / kGranule * kGranule);
  body_.continue_at(begin);
  http::Request request = piece_request(begin == end ? cat("*/", size) : cat(begin, '-', end - 1, '/', size));
  if (last) api_.prepare_last_piece(request);
  take_piece_answer(send(std::move(request), {}, begin, end, {}), end);
  if (stored_ == begin && !ended_) throw Error(ErrorKind::link, "the server stored none of what was sent");
  if (stored_ == end) task_.sizer.note_stored(end - begin);
}

http::Response Upload::send(http::Request request, ByteView head, std::uint64_t begin, std::uint64_t end,
                            ByteView tail) {
  request.streamed = true;
  request.streamed_size = head.size() + (end - begin) + tail.size();
  request.stall_timeout = patience_ * session_.patience().usual();
  body_.continue_at(begin);
  http::Call call(client_, std::move(request));
  bool open = head.empty() || call.write(head);
  while (open && begin < end) {
    ByteView bytes = body_.read(begin);
    bytes = bytes.first(std::min<std::uint64_t>({bytes.size(), end - begin, session_.limiter().slice(), kGranule}));
    session_.limiter().admit(bytes.size(), stop_);
    api_.note_sending(begin, bytes);
    open = call.write(bytes);
    if (open) body_.count_sent(bytes.size());
    begin += bytes.size();
    sent_until_ = begin;
  }
  if (open && (tail.empty() || call.write(tail))) call.end_body();
  return call.wait();
}

void Upload::take_piece_answer(const http::Response& response, std::uint64_t most_stored) {
  const long status = response.status;
  if (is_intercepted(response) || (status == 308 && response.header("location"))) {
    throw Error(ErrorKind::link, std::string(http::kLoginPageReason));
  }
  if ((status == 401 && !api_.signs_pieces()) || status == 404 || status == 410 || status == 499) {
    set_upload("");
    throw Error(ErrorKind::link, cat("the upload of ", quote(task_.name), " has expired, and starts again"));
  }
  if (status != 308) {
    take_final_answer(response);
    return;
  }
  constexpr std::string_view kStart = "bytes=0-";
  std::uint64_t stored = 0;
  if (const std::optional<std::string_view> range = response.header("range")) {
    const auto last = range->starts_with(kStart) ? parse_number(range->substr(kStart.size())) : std::nullopt;
    if (!last) throw garbled_answer();
    if (*last >= most_stored) {
      set_upload("");
      throw Error(ErrorKind::link, "the server claims more bytes than were sent, so the upload starts again");
    }
    stored = *last + 1;
  }
  stored_ = stored;
  if (stored > most_stored_) retrier_.progressed();
  most_stored_ = std::max(most_stored_, stored);
}

void Upload::conclude(const http::Response& response) {
  if (response.status == 410) throw Error(ErrorKind::link, "the server lost an upload as it began");
  constexpr std::string_view kSecretField = "upload_id=";
  const std::size_t field = upload_.find(kSecretField);
  const std::string secret = field == std::string::npos ? "" : upload_.substr(field + kSecretField.size());
  api_.conclude(response, secret.substr(0, secret.find('&')));
  ended_ = true;
}

void Upload::take_final_answer(const http::Response& response) {
  try {
    conclude(response);
  } catch (const Refusal& refusal) {
    // 400 is how the server says that the checksum is wrong.
    if (refusal.cause() != Refusal::Cause::unfit) throw;
    set_upload("");
    // A large upload has had its name accepted, so the trouble is the link's, and other files would have it too.
    if (++rejections_ == kMostBadUploads)
      throw Refusal(is_small() ? refusal.cause() : Refusal::Cause::other, refusal.what());
    body_.count_damaged(body_.size());
    session_.notice(Severity::detail, NoticeCode::retrying, cat("will start again: ", refusal.what()));
  }
}

void Upload::set_upload(std::string upload) {
  upload_ = std::move(upload);
  inherited_ = false;
  stored_.reset();
  if (saved_) saved_->save(upload_);
}

/// A failure that gained nothing may be a link so slow that it looks silent while the socket's buffer drains.
void Upload::adapt_patience(bool advanced) { patience_ = advanced ? 1 : std::min(2 * patience_, kMostPatience); }

}  // namespace

void upload(UploadApi& api, const UploadTask& task, Body& body, http::Client& client, Session& session,
            const Stop& stop) {
  Upload(api, task, body, client, session, stop).run();
}

Refusal wrong_bytes(std::string_view name) {
  return {Refusal::Cause::unfit,
          cat("the server keeps storing other bytes than were sent for ", quote(name),
              ". Check this machine's memory and any proxy, then send it again with --overwrite")};
}

}  // namespace ptx::store::google
