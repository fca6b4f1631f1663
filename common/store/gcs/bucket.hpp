#pragma once

#include "common/store/google/credentials.hpp"
#include "common/store/google/piece_sizer.hpp"

namespace ptx::store::gcs {

inline constexpr std::string_view kSignInAdvice =
    "In Colab, run `from google.colab import auth; auth.authenticate_user()`. Elsewhere, run `gcloud auth "
    "application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS to a service account's key file";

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
  [[nodiscard]] google::Credentials& credentials() { return credentials_; }
  [[nodiscard]] google::PieceSizer& sizer() { return sizer_; }
  /// The project whose quota the requests use, or "".
  [[nodiscard]] std::string quota_project() const;

 private:
  std::string name_;
  std::string origin_;
  http::Context context_;
  google::Credentials credentials_;
  google::PieceSizer sizer_;
};

}  // namespace ptx::store::gcs
