#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "common/plain/relay_path.hpp"

namespace ptx::sender {

/// What a relay has told an uploader. Node's server, Rust's and ptx's each have their own wording.
struct RelayLog {
  /// Takes the response's body in pieces that may end anywhere.
  void add(std::string_view more);
  /// Whether it took the whole stream and saw nothing go wrong. This does not show that anyone has it.
  [[nodiscard]] bool passed_on() const { return succeeded && !receiver_left && !failed; }

  std::string text;  ///< The last few lines.
  bool receiver_came = false;
  bool receiver_left = false;
  /// Rust's server says this of a receiver that left, and also of any stream that came with a length.
  bool says_halfway = false;
  bool succeeded = false;
  bool failed = false;
};

/// One offer of a stream. Its methods throw ErrorKind::link where another offer could work. Destroying it unfinished
/// cuts the connection, which every HTTP/1.1 receiver sees as an error.
class PlainUpload {
 public:
  PlainUpload(plain::RelayPath& path, http::Headers headers, std::optional<std::uint64_t> size, Session& session);

  /// Waits without sending any of the body, which would outlive this process on the relay and block the path. Returns
  /// false as soon as `is_current` does, which is asked a few times a second.
  bool await_receiver(const std::function<bool()>& is_current);
  /// Keeps to the session's rate limit, and counts on its meter.
  void write(ByteView bytes);
  /// Ends the body, and waits until the relay has passed it on.
  void finish();

 private:
  /// A request, and what the relay has said to it.
  struct Posting {
    Posting(http::Client& client, const http::Request& request);

    RelayLog log;
    http::Call call;
  };

  void check_response();
  void renew_if_lost();

  plain::RelayPath& path_;
  Session& session_;
  http::Request request_;
  std::unique_ptr<Posting> offer_;
  std::uint64_t written_ = 0;
};

}  // namespace ptx::sender
