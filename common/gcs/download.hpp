#pragma once

#include "common/gcs/connection.hpp"

namespace ptx::gcs {

/// One attempt to read bytes `begin` to `end` of one generation of an object, as they are stored. `sink` gets them in
/// order and once each, even from a server that sends a shorter range or the whole object. They are not yet verified.
class Download {
 public:
  using Sink = std::function<void(ByteView)>;

  /// The range must not be empty. `object` must outlive the download.
  Download(Connection& connection, const Object& object, std::uint64_t begin, std::uint64_t end, Sink sink);

  /// Does not block; the connection's client must be polled between calls. Throws ErrorKind::link, or Refusal, which
  /// has status 404 if the generation is gone.
  bool finished();
  void wait();

 private:
  void request_rest();
  void take(const http::Response& response, ByteView bytes);
  [[nodiscard]] std::optional<std::uint64_t> start_of_body(const http::Response& response) const;

  Connection& connection_;
  const Object& object_;
  std::uint64_t next_;  ///< The first byte that the sink has not had.
  std::uint64_t end_;
  Sink sink_;

  std::uint64_t requested_from_ = 0;
  std::optional<std::uint64_t> arriving_at_;  ///< The offset of the response's next byte, if it carries the object.
  std::string error_body_;
  std::optional<http::Call> call_;
};

/// Hands `sink` all of an object, in order and over however bad a link. Throws Refusal.
void download_all(Connection& connection, const Object& object, const Download::Sink& sink);
/// Reads a whole object into memory over however bad a link, and checks its CRC32C. Throws Refusal.
Bytes download_whole(Connection& connection, const Object& object);

}  // namespace ptx::gcs
