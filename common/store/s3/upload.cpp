#include "common/store/s3/upload.hpp"

#include <algorithm>
#include <utility>

#include "common/base/retry.hpp"
#include "common/base/text.hpp"
#include "common/base/thread_group.hpp"
#include "common/crypto/primitives.hpp"
#include "common/store/s3/etag.hpp"
#include "common/store/s3/multipart.hpp"
#include "common/store/saved_upload.hpp"

namespace ptx::store::s3 {
namespace {

constexpr std::size_t kSliceBytes = 256 * kKiB;
constexpr int kMostDamagedTries = 32;
constexpr int kMostFreshStarts = 4;
constexpr int kMostPatience = 8;
constexpr Duration kCheckLasts = 2s;

/// The server no longer has the parts that were sent.
class UploadLost : public Error {
 public:
  explicit UploadLost(const std::string& name)
      : Error(ErrorKind::remote, cat("the bucket keeps losing the upload of ", quote(name),
                                     ". Stop anything else that writes it, then run this again")) {}
};

/// Kept parts are checked against the source, so one saved upload does for any version of it.
SavedUpload saved_upload_for(Endpoint& endpoint, const std::string& name) {
  return {endpoint.session(), cat(endpoint.base_url(), '/', name), "s3"};
}

std::string id_in(const SavedUpload& saved) {
  return saved.upload().empty() ? "" : http::unescape(saved.upload().substr(1));
}

/// Aborts the upload that is known, if one is, and all others of its name.
void discard_uploads(Endpoint& endpoint, const UnfinishedUpload& known, SavedUpload& saved, const Stop& stop) {
  if (!known.id.empty()) abort_upload(endpoint, known, stop);
  saved.save("");
  for (const UnfinishedUpload& upload : find_uploads(endpoint, known.name, stop)) abort_upload(endpoint, upload, stop);
}

}  // namespace

/// One object's way into the bucket.
class ObjectWriter::Upload {
 public:
  Upload(ObjectWriter& uploader, const NewObject& object, Body& body, const Stop& stop)
      : uploader_(uploader),
        endpoint_(uploader.endpoint_),
        budget_(uploader.budget_),
        session_(endpoint_.session()),
        object_(object),
        body_(body),
        stop_(stop),
        part_size_(part_size_for(body.size())) {}

  std::optional<Object> run() { return body_.size() <= part_size_ ? send_whole() : send_in_parts(); }

 private:
  struct Piece {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    std::array<std::uint8_t, 16> md5{};
    std::optional<PartBudget::Room> share;  ///< With its bytes, for the next attempt.
  };

  std::optional<Object> send_whole();
  std::optional<Object> send_in_parts();
  void find_earlier_parts(const std::string& saved_id);
  void start();
  void send_parts();
  void add_lanes();
  void check_name_early();
  void send_next_part(const Stop& stop);
  std::optional<Object> complete();

  void load(Piece& piece, const Stop& stop);
  http::Response send(const Command& command, Piece& piece, bool commits, const Stop& stop);
  http::Response send_once(Command command, Piece& piece, int patience, std::uint64_t& sent, const Stop& stop);
  void move_position(std::uint64_t forward, std::uint64_t back);
  [[nodiscard]] http::Headers description() const;
  [[nodiscard]] Command with_condition(Command command) const;
  bool learns_of_no_conditions(const http::Response& response, const Command& command);
  [[nodiscard]] bool is_unchanged(const Stop& stop);
  [[nodiscard]] Object stored_as(Version version) const {
    return {.name = object_.name, .version = std::move(version), .size = body_.size()};
  }

  ObjectWriter& uploader_;
  Endpoint& endpoint_;
  PartBudget& budget_;
  Session& session_;
  const NewObject& object_;
  Body& body_;
  const Stop& stop_;
  const std::uint64_t part_size_;

  std::string id_;
  /// Whether the name may have another upload, as a request leaves whose answer was lost.
  bool may_have_twins_ = true;
  std::map<std::uint64_t, std::string> earlier_parts_;
  std::vector<std::string> etags_;

  std::atomic<std::size_t> parts_taken_ = 0;
  ThreadGroup* lanes_ = nullptr;  ///< While parts are being sent.

  std::optional<Instant> unchanged_at_;  ///< When the name was seen to be as it was, while the last parts waited.

  std::mutex mutex_;  ///< For the body and these four.
  bool has_sent_all_ = false;
  std::size_t lane_count_ = 0;
  std::size_t next_part_ = 0;
  std::uint64_t position_ = 0;
};

http::Headers ObjectWriter::Upload::description() const {
  http::Headers headers{{"Content-Type", "application/octet-stream"}};
  if (const std::optional<std::int64_t> mtime = object_.attributes.mtime_ns; mtime > 0) {
    constexpr std::int64_t kPerSecond = 1'000'000'000;
    headers.emplace_back(
        "x-amz-meta-mtime",
        cat(*mtime / kPerSecond, '.', cat(kPerSecond + *mtime % kPerSecond).substr(1)));  // As rclone has it.
  }
  return headers;
}

Command ObjectWriter::Upload::with_condition(Command command) const {
  if (!uploader_.takes_conditions_) return command;
  command.headers.emplace_back(object_.replaces.empty() ? "If-None-Match" : "If-Match",
                               object_.replaces.empty() ? "*" : cat('"', object_.replaces, '"'));
  return command;
}

/// Whether the request should be made again, without its condition.
bool ObjectWriter::Upload::learns_of_no_conditions(const http::Response& response, const Command& command) {
  const bool had_one = !command.headers.empty() && command.headers.back().first.starts_with("If-");
  if (!had_one || (response.status != 501 && fault_code_of(response) != "NotImplemented")) return false;
  uploader_.takes_conditions_ = false;
  return true;
}

bool ObjectWriter::Upload::is_unchanged(const Stop& stop) {
  return endpoint_.stat(object_.name, stop).value_or(Object()).version == object_.replaces;
}

void ObjectWriter::Upload::move_position(std::uint64_t forward, std::uint64_t back) {
  const std::lock_guard lock(mutex_);
  position_ = position_ + forward - back;
  body_.continue_at(position_);
}

void ObjectWriter::Upload::load(Piece& piece, const Stop& stop) {
  piece.share.emplace(budget_, std::min(part_size_, body_.size()), stop);
  const std::lock_guard lock(mutex_);
  body_.copy(piece.offset, piece.size, piece.share->bytes());
}

http::Response ObjectWriter::Upload::send_once(Command command, Piece& piece, int patience, std::uint64_t& sent,
                                               const Stop& stop) {
  command.headers.emplace_back("Content-MD5", crypto::to_base64(piece.md5));
  http::Request request = endpoint_.request(std::move(command), piece.size);
  request.stall_timeout = patience * session_.patience().usual();
  http::Client client(endpoint_.context(), stop);
  http::Call call(client, std::move(request));
  for (ByteView rest = piece.share->bytes(); !rest.empty();) {
    const ByteView slice = rest.first(std::min({rest.size(), session_.limiter().slice(), kSliceBytes}));
    session_.limiter().admit(slice.size(), stop);
    if (!call.write(slice)) return call.wait();
    rest = rest.subspan(slice.size());
    sent += slice.size();
    budget_.with_window([&](PartWindow& window) { window.note_sent(session_.clock().now(), slice.size()); });
    const std::lock_guard lock(mutex_);
    position_ += slice.size();
    body_.count_sent(slice.size());
  }
  call.end_body();
  const Instant sent_at = session_.clock().now();
  piece.share->free_bytes();
  if (lanes_ != nullptr) {
    add_lanes();
    check_name_early();
  }
  const http::Response& response = call.wait();
  if (response.status == 200) {
    budget_.with_window([&](PartWindow& window) {
      window.note_stored(piece.size);
      if (piece.size == part_size_) window.note_wait(session_.clock().now() - sent_at);
    });
  }
  return response;
}

/// Returns the answer once it is a success with an ETag, or 404 or 412.
http::Response ObjectWriter::Upload::send(const Command& command, Piece& piece, bool commits, const Stop& stop) {
  Retrier retrier(session_, stop);
  http::Response response;
  int damaged = 0;
  // A failure may be a link so slow that it looks silent while the socket's buffer drains.
  for (int patience = 1;; patience = std::min(2 * patience, kMostPatience)) {
    std::uint64_t sent = 0;
    response = {};
    const bool got_through = retrier.attempt([&] {
      const Command asked = commits ? with_condition(command) : command;
      const auto ask = [&] { return send_once(asked, piece, patience, sent, stop); };
      response = commits ? write_once(session_, ask) : ask();
      const std::string code = fault_code_of(response);
      if (learns_of_no_conditions(response, asked))
        throw Error(ErrorKind::link, "the bucket takes no conditional writes");
      if (code == "BadDigest" && ++damaged < kMostDamagedTries) {
        const std::lock_guard lock(mutex_);
        body_.count_damaged(piece.size);
        throw Error(ErrorKind::link, "a part arrived damaged");
      }
      if (response.status == 412 || code == "NoSuchUpload" || code == "NoSuchKey") return;
      endpoint_.check(response, Action::write, object_.name);
      if (version_in(response.header("etag").value_or("")).empty()) throw garbled_answer();
    });
    if (got_through) break;
    if (response.status == 0) budget_.with_window([](PartWindow& window) { window.note_cut(); });
    // The window may have shrunk, and the parts that were cut together must not all go again together.
    piece.share.reset();
    move_position(0, sent);
    retrier.pause();
    load(piece, stop);
  }
  session_.meter().clear_hold_up();
  return response;
}

std::optional<Object> ObjectWriter::Upload::send_whole() {
  Piece piece{.size = body_.size()};
  load(piece, stop_);
  piece.md5 = crypto::Md5::of(piece.share->bytes());
  move_position(0, 0);
  const http::Response response = send({"PUT", object_.name, {}, description()}, piece, true, stop_);
  return response.status >= 300 ? std::nullopt : std::optional(stored_as(version_in(*response.header("etag"))));
}

std::optional<Object> ObjectWriter::Upload::send_in_parts() {
  SavedUpload saved = saved_upload_for(endpoint_, object_.name);
  find_earlier_parts(id_in(saved));
  const auto clean_up = [&] { discard_uploads(endpoint_, {object_.name, id_}, saved, stop_); };
  for (int starts = 1;; ++starts) {
    try {
      if (id_.empty()) start();
      saved.save('/' + http::escape(id_));
      send_parts();
      std::optional<Object> object = complete();
      saved.save("");
      if (!object || may_have_twins_) clean_up();
      return object;
    } catch (const UploadLost&) {
      clean_up();
      id_.clear();
      if (starts == kMostFreshStarts) throw;
    } catch (const Error& error) {
      // The parts are of no use if the source has changed or gone. After anything else, the next run takes them up.
      if (error.kind() == ErrorKind::storage) clean_up();
      throw;
    }
  }
}

void ObjectWriter::Upload::find_earlier_parts(const std::string& saved_id) {
  const auto take_up = [&](const UnfinishedUpload& upload) {
    auto parts = find_parts(endpoint_, upload, stop_);
    if (!parts) return false;
    id_ = upload.id;
    earlier_parts_ = *std::move(parts);
    return true;
  };
  if (!saved_id.empty()) {
    if (take_up({object_.name, saved_id})) return;
    abort_upload(endpoint_, {object_.name, saved_id}, stop_);
  }
  // A new machine has no note of what the last one began.
  const std::vector<UnfinishedUpload> found = object_.may_be_begun || !saved_id.empty()
                                                  ? find_uploads(endpoint_, object_.name, stop_)
                                                  : std::vector<UnfinishedUpload>();
  may_have_twins_ = !found.empty();
  if (!found.empty()) take_up(found.back());
}

void ObjectWriter::Upload::start() {
  earlier_parts_.clear();
  int attempts = 0;
  Retrier(session_, stop_).persist([&] {
    if (++attempts > 1) may_have_twins_ = true;
    const http::Response response =
        endpoint_.perform({"POST", object_.name, {{"uploads", ""}}, description(), ByteView()}, stop_);
    endpoint_.check(response, Action::write, object_.name);
    id_ = parse_upload_id(response.body).value_or("");
    if (id_.empty()) throw garbled_answer();
  });
}

void ObjectWriter::Upload::send_parts() {
  etags_.assign((body_.size() - 1) / part_size_ + 1, "");
  parts_taken_ = next_part_ = lane_count_ = 0;
  move_position(0, position_);
  budget_.with_window([&](PartWindow& window) { window.note_round_trip(session_.patience().quickest()); });
  ThreadGroup lanes(stop_);
  lanes_ = &lanes;
  add_lanes();
  lanes.join();
  stop_.check();
}

/// Lanes stay once they are there. It is the budget that holds them back.
void ObjectWriter::Upload::add_lanes() {
  std::uint64_t wanted = session_.options().streams;
  if (wanted == 0)
    wanted = budget_.with_window([&](PartWindow& window) { return window.lanes(session_.clock().now(), part_size_); });
  const std::lock_guard lock(mutex_);
  for (; lane_count_ < wanted && parts_taken_ < etags_.size(); ++lane_count_) {
    lanes_->spawn([this] {
      while (parts_taken_++ < etags_.size()) send_next_part(lanes_->stop());
    });
  }
}

void ObjectWriter::Upload::check_name_early() {
  const std::lock_guard lock(mutex_);
  if (position_ != body_.size() || session_.options().streams == 1 || std::exchange(has_sent_all_, true)) return;
  lanes_->spawn([this] {
    if (is_unchanged(lanes_->stop())) unchanged_at_ = session_.clock().now();
  });
}

void ObjectWriter::Upload::send_next_part(const Stop& stop) {
  Piece piece;
  piece.share.emplace(budget_, part_size_, stop);
  std::size_t index = 0;
  {
    // Which part this is, is settled only now, so that the body is read in order.
    const std::lock_guard lock(mutex_);
    index = next_part_++;
    piece.offset = index * part_size_;
    piece.size = std::min(part_size_, body_.size() - piece.offset);
    body_.copy(piece.offset, piece.size, piece.share->bytes());
  }
  piece.md5 = crypto::Md5::of(piece.share->bytes());
  if (const auto earlier = earlier_parts_.find(index + 1);
      earlier != earlier_parts_.end() && ascii_lower(earlier->second) == to_hex(piece.md5)) {
    etags_[index] = earlier->second;
    piece.share->free_bytes();
    move_position(piece.size, 0);
    return;
  }
  const http::Response response =
      send({"PUT", object_.name, {{"partNumber", cat(index + 1)}, {"uploadId", id_}}}, piece, false, stop);
  if (response.status >= 300) throw UploadLost(object_.name);
  etags_[index] = version_in(*response.header("etag"));
}

std::optional<Object> ObjectWriter::Upload::complete() {
  const std::string parts = describe_parts(etags_);
  std::optional<Object> object;
  Retrier(session_, stop_).persist([&] {
    // Hours may have passed, and a server may ignore the condition. This also notices an attempt whose answer was lost.
    const bool is_checked = std::exchange(unchanged_at_, std::nullopt) > session_.clock().now() - kCheckLasts;
    if (!is_checked && !is_unchanged(stop_)) return;
    const Command command = with_condition(
        {"POST", object_.name, {{"uploadId", id_}}, {{"Content-Type", "application/xml"}}, bytes_of(parts)});
    http::Request request = endpoint_.request(command);
    request.may_wait = true;
    request.stall_timeout = kMostPatience * session_.patience().usual();
    const http::Response response =
        write_once(session_, [&] { return http::Client(endpoint_.context(), stop_).perform(std::move(request)); });
    if (learns_of_no_conditions(response, command))
      throw Error(ErrorKind::link, "the bucket takes no conditional writes");
    const std::string code = fault_code_of(response);
    if (response.status == 412 || code == "PreconditionFailed" || code == "NoSuchKey") return;
    // After a conflict, Amazon wants the whole upload again.
    if (code == "NoSuchUpload" || code == "InvalidPart" || code == "ConditionalRequestConflict") {
      if (is_unchanged(stop_)) throw UploadLost(object_.name);
      return;
    }
    endpoint_.check(response, Action::write, object_.name);
    const std::optional<Version> version = parse_new_version(response.body);
    if (!version) throw garbled_answer();
    object = stored_as(*version);
    id_.clear();
  });
  return object;
}

std::optional<Object> ObjectWriter::put(const NewObject& object, Body& body, const Stop& stop) {
  return Upload(*this, object, body, stop).run();
}

void ObjectWriter::discard_unfinished(const std::string& name, const Stop& stop) {
  SavedUpload saved = saved_upload_for(endpoint_, name);
  discard_uploads(endpoint_, {name, id_in(saved)}, saved, stop);
}

}  // namespace ptx::store::s3
