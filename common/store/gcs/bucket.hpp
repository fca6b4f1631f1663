#pragma once

#include "common/store/gcs/credentials.hpp"

namespace ptx::store::gcs {

/// What all the connections to one bucket share. Thread-safe.
class Bucket {
 public:
  /// Takes the server and the credentials from the environment. Makes no request.
  Bucket(std::string name, Session& session);

  [[nodiscard]] const std::string& name() const { return name_; }
  /// The server's scheme, host and port.
  [[nodiscard]] const std::string& origin() const { return origin_; }
  [[nodiscard]] Session& session() const { return context_.session(); }
  [[nodiscard]] http::Context& context() { return context_; }
  [[nodiscard]] Credentials& credentials() { return credentials_; }

 private:
  std::string name_;
  std::string origin_;
  http::Context context_;
  Credentials credentials_;
};

}  // namespace ptx::store::gcs
