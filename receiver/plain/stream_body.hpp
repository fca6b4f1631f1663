#pragma once

#include <optional>
#include <string>

#include "common/base/session.hpp"
#include "common/crypto/primitives.hpp"
#include "common/http/message.hpp"

namespace ptx::receiver {

/// The body of one response, which is counted and hashed on its way to wherever a subclass stores it.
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
  /// Throws ErrorKind::remote if the stream could not be checked. The references must outlive this.
  StreamBody(const http::Response& response, std::string name, const ReceiveOptions& options, Session& session);

  [[nodiscard]] std::optional<std::uint64_t> declared_size() const { return size_; }
  /// Returns the stream's SHA-256 in hex. Throws ErrorKind::remote if another was asked for.
  std::string checked_digest();

 private:
  virtual void store(std::uint64_t offset, ByteView bytes) = 0;

  const ReceiveOptions& options_;
  Meter& meter_;
  std::string name_;
  std::optional<std::uint64_t> size_;
  crypto::Sha256 sha256_;
  std::uint64_t received_ = 0;
};

/// The name in the response's headers, or else `url_name`. Untrusted.
std::string name_of_stream(const http::Response& response, const std::string& url_name);

}  // namespace ptx::receiver
