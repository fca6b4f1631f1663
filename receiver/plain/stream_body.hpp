#pragma once

#include <optional>
#include <string>

#include "common/base/session.hpp"
#include "common/crypto/file_digest.hpp"
#include "common/http/message.hpp"
#include "receiver/sources/gunzip.hpp"

namespace ptx::receiver {

/// The answer that has the stream, and what goes with it.
struct Opening {
  const http::Response& response;
  std::string name;           ///< Untrusted.
  crypto::FileDigest digest;  ///< The user's, or else the server's.
};

/// The body of one response, which is counted, unpacked and hashed on its way to wherever a subclass stores it.
class StreamBody {
 public:
  virtual ~StreamBody() = default;

  void write(ByteView bytes);
  /// Whether it has met a different file that it may not replace, so that the rest is of no use.
  [[nodiscard]] virtual bool has_clashed() const { return false; }
  /// Call once the whole stream is written, or it has clashed. Checks the digest, and only then delivers the file.
  virtual Result finish() = 0;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t received() const { return received_; }

 protected:
  /// Throws ErrorKind::remote if the stream could not be checked. `session` must outlive this.
  StreamBody(const Opening& opening, Session& session);

  [[nodiscard]] std::optional<std::uint64_t> declared_size() const { return size_; }
  /// Returns the stream's SHA-256 in hex. Throws ErrorKind::remote unless it has its digest.
  std::string checked_digest();

 private:
  virtual void store(std::uint64_t offset, ByteView bytes) = 0;
  void take_unpacked(ByteView bytes);

  Meter& meter_;
  std::string name_;
  crypto::FileDigest expected_;
  std::optional<Gunzip> gunzip_;
  std::optional<std::uint64_t> size_;
  crypto::Sha256 sha256_;
  std::optional<crypto::Md5> md5_;
  std::uint64_t received_ = 0;
};

}  // namespace ptx::receiver
