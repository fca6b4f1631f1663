#pragma once

#include <mutex>

#include "common/http/client.hpp"
#include "common/store/gcs/json.hpp"

namespace ptx::store::gcs {

/// How to get credentials, for the end of an error.
inline constexpr std::string_view kSignInAdvice =
    "In Colab, run `from google.colab import auth; auth.authenticate_user()`. Elsewhere, run `gcloud auth "
    "application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS to a service account's key file";

/// Access tokens, from wherever Google's own tools would find them, renewed before they expire. Thread-safe.
class Credentials {
 public:
  /// Reads the credentials file, if there is one and `wanted` is set. Throws ErrorKind::remote if it is unusable.
  Credentials(Session& session, bool wanted);

  /// A current token, or "" where there are no credentials. Throws ErrorKind::link where another attempt could work.
  std::string token(http::Client& client, const Stop& stop);
  /// Call when the bucket answers `token` with 401. Returns whether a new one is worth trying.
  [[nodiscard]] bool note_rejected(const std::string& token);
  void note_accepted() { rejections_ = 0; }

  /// Whose tokens these are, for messages.
  [[nodiscard]] std::string identity() const;
  /// The project whose quota the requests use, or "".
  [[nodiscard]] const std::string& quota_project() const { return quota_project_; }

 private:
  enum class Origin { none, unknown, key_file, metadata_server };

  std::optional<Token> fetch(http::Client& client, const Stop& stop);
  std::optional<Token> look_for_metadata_server(http::Client& client, const Stop& stop);
  Token exchange(http::Client& client, const std::string& form) const;
  Token run_gcloud(const Stop& stop) const;

  Session& session_;
  std::string key_path_;
  KeyFile key_;
  std::string quota_project_;

  std::mutex mutex_;
  Origin origin_ = Origin::none;
  std::string token_;
  Instant renew_at_;
  std::atomic<int> rejections_ = 0;  ///< Of tokens in a row.
};

}  // namespace ptx::store::gcs
