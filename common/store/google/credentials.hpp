#pragma once

#include <mutex>

#include "common/http/client.hpp"
#include "common/store/google/documents.hpp"

namespace ptx::store::google {

enum class TokenSource : std::uint8_t {
  variable,         ///< The token itself is in the environment.
  gcloud,           ///< The account that gcloud is signed in to.
  key_file,         ///< The file of find_key_file().
  metadata_server,  ///< A VM's, or Colab's.
};

/// How to get tokens for one service.
struct SignIn {
  std::vector<TokenSource> origins;  ///< In the order in which they are tried.
  std::string_view scope;            ///< What a service account asks for.
  std::string_view advice;           ///< How to get credentials, for the end of an error.
  const char* variable = "";
};

/// The credentials file that Google's own tools would use, or "".
std::string find_key_file();

/// Access tokens from the first origin that gives one, renewed before they expire. Thread-safe.
class Credentials {
 public:
  Credentials(Session& session, SignIn sign_in) : session_(session), sign_in_(std::move(sign_in)) {}

  /// A current token, or "" where there are no credentials. Throws ErrorKind::link where another attempt could work,
  /// and ErrorKind::remote for credentials that are unusable.
  std::string token(http::Client& client, const Stop& stop);
  /// Call when the server answers `token` with 401. Returns whether a new one is worth trying.
  [[nodiscard]] bool note_rejected(const std::string& token);
  void note_accepted() { rejections_ = 0; }
  /// Gives up the origin in use for the next.
  void pass_on();
  /// Forgets that origins gave no token, since a dropped link may have been the cause.
  void start_over();

  /// Whose tokens these are, for messages.
  [[nodiscard]] std::string identity() const;
  /// The project whose quota the credentials file asks to use, or "".
  [[nodiscard]] std::string quota_project() const;

 private:
  void turn_to(std::size_t origin);
  std::optional<Token> fetch(TokenSource origin, http::Client& client, const Stop& stop);
  std::optional<Token> ask_metadata_server(http::Client& client, const Stop& stop) const;
  Token use_key_file(http::Client& client, const Stop& stop);
  void read_key_file();
  Token exchange(http::Client& client, const std::string& form) const;
  std::optional<Token> run_gcloud(std::string_view command, const Stop& stop) const;
  [[noreturn]] void refuse_key_file(std::string_view fault) const;

  Session& session_;
  const SignIn sign_in_;

  mutable std::mutex mutex_;
  std::size_t origin_ = 0;
  bool has_worked_ = false;  ///< Whether that origin has given a token.
  std::string key_path_;
  KeyFile key_;
  std::string token_;
  Instant renew_at_;
  std::atomic<int> rejections_ = 0;  ///< Of tokens in a row.
};

}  // namespace ptx::store::google
