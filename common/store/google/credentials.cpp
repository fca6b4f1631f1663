#include "common/store/google/credentials.hpp"

#include <algorithm>

#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "common/fs/file.hpp"
#include "common/fs/path.hpp"
#include "common/platform/subprocess.hpp"
#include "common/store/download.hpp"
#include "common/store/google/jwt.hpp"

namespace ptx::store::google {
namespace {

constexpr std::size_t kMostKeyFileBytes = 256 * kKiB;
constexpr Duration kRenewEarlyBy = 225s;
constexpr int kMostRejections = 3;
constexpr Duration kMetadataPatience = 3s;
constexpr int kMetadataTries = 3;
/// For a token that comes without a word of how long it has left.
constexpr std::chrono::seconds kUnknownLifetime = 15min;

/// People put a key or a token in the variable by mistake, so a value that names no file is shown only if it is a name.
void refuse_if_secret(const std::string& value) {
  if (value.ends_with(".json") && value.find_first_of("{\"\n") == std::string::npos) return;
  throw Error(
      ErrorKind::remote,
      "GOOGLE_APPLICATION_CREDENTIALS names no file that can be read. It must be the path of a key file, and not "
      "the key itself: save the key as a file, and set the variable to its path",
      ErrorCode::access_denied);
}

/// Without what pasting brings, or the word that stands before it in a header.
std::optional<Token> token_of(std::string_view text) {
  constexpr std::string_view kAround = " \t\r\n\"'";
  text.remove_prefix(std::min(text.find_first_not_of(kAround), text.size()));
  if (text.starts_with("Bearer ")) text.remove_prefix(text.find(' ') + 1);
  text = text.substr(0, text.find_first_of(kAround));
  return text.empty() ? std::nullopt : std::optional(Token{std::string(text), kUnknownLifetime});
}

http::Request metadata_request() {
  std::string host = environment("GCE_METADATA_HOST");
  if (host.empty()) host = environment("GCE_METADATA_ROOT");
  if (host.empty()) host = "metadata.google.internal";
  return {.url = cat("http://", host, "/computeMetadata/v1/instance/service-accounts/default/token"),
          .headers = {{"Metadata-Flavor", "Google"}},
          .use_proxy = false};
}

/// Nothing if the server refused for good.
std::optional<Token> token_in(const http::Response& response) {
  if (response.is_login_page()) throw Error(ErrorKind::link, std::string(http::kLoginPageReason));
  if (is_passing_status(response.status)) {
    throw Error(ErrorKind::link, cat("the token service answered with status ", response.status));
  }
  if (response.status != 200) return std::nullopt;
  if (std::optional<Token> token = parse_token(response.body)) return token;
  throw Error(ErrorKind::link, "the token service's answer holds no token");
}

}  // namespace

std::string find_key_file() {
  if (std::string named = environment("GOOGLE_APPLICATION_CREDENTIALS"); !named.empty()) return named;
  std::string folder = environment("CLOUDSDK_CONFIG");
  if (folder.empty()) folder = platform::application_folder(".config", "APPDATA") + "/gcloud";
  const std::string path = fs::join(folder, "application_default_credentials.json");
  return fs::status_of(path) ? path : "";
}

std::string Credentials::token(http::Client& client, const Stop& stop) {
  const std::lock_guard lock(mutex_);
  const Instant now = session_.clock().now();
  while ((token_.empty() || now >= renew_at_) && origin_ < sign_in_.origins.size()) {
    if (const std::optional<Token> fresh = fetch(sign_in_.origins[origin_], client, stop)) {
      const Duration lifetime = fresh->lifetime;
      has_worked_ = true;
      renew_at_ = now + lifetime - std::min(kRenewEarlyBy, lifetime / 2);
      return token_ = fresh->value;
    }
    turn_to(origin_ + 1);
  }
  return token_;
}

bool Credentials::note_rejected(const std::string& token) {
  const std::lock_guard lock(mutex_);
  if (token.empty()) return false;
  // The last one stays, or each request that is still being repeated would fetch another.
  if (token == token_ && ++rejections_ < kMostRejections) token_.clear();
  return rejections_ < kMostRejections;
}

void Credentials::pass_on() {
  const std::lock_guard lock(mutex_);
  turn_to(origin_ + 1);
}

void Credentials::start_over() {
  const std::lock_guard lock(mutex_);
  turn_to(0);
}

void Credentials::turn_to(std::size_t origin) {
  origin_ = origin;
  has_worked_ = false;
  key_ = {};
  token_.clear();
}

std::string Credentials::identity() const {
  const std::lock_guard lock(mutex_);
  const TokenSource origin =
      origin_ < sign_in_.origins.size() ? sign_in_.origins[origin_] : TokenSource::metadata_server;
  if (origin == TokenSource::variable) return cat("the account in ", sign_in_.variable);
  if (origin == TokenSource::gcloud) return "gcloud's account";
  if (origin == TokenSource::metadata_server) return "this machine's Google account";
  return key_.client_email.empty() ? cat("the account in ", quote(key_path_)) : quote(key_.client_email);
}

std::string Credentials::quota_project() const {
  const std::lock_guard lock(mutex_);
  return key_.quota_project_id;
}

/// Nothing if there are no credentials of that origin.
std::optional<Token> Credentials::fetch(TokenSource origin, http::Client& client, const Stop& stop) {
  if (origin == TokenSource::variable) return token_of(environment(sign_in_.variable));
  if (origin == TokenSource::gcloud) return run_gcloud("gcloud auth print-access-token", stop);
  if (origin == TokenSource::metadata_server) return ask_metadata_server(client, stop);
  if (!has_worked_) key_path_ = find_key_file();
  return key_path_.empty() ? std::nullopt : std::optional(use_key_file(client, stop));
}

void Credentials::read_key_file() {
  std::optional<KeyFile> key;
  try {
    key = parse_key_file(fs::File::open_to_read(key_path_).read_all(kMostKeyFileBytes));
  } catch (const fs::SystemError& error) {
    refuse_if_secret(key_path_);
    refuse_key_file(error.reason());
  }
  if (!key) refuse_key_file("it is not a JSON credentials file");
  key_ = *std::move(key);
}

Token Credentials::use_key_file(http::Client& client, const Stop& stop) {
  if (!has_worked_) read_key_file();
  if (key_.type == "authorized_user") {
    return exchange(client, cat("grant_type=refresh_token&client_id=", http::escape(key_.client_id), "&client_secret=",
                                http::escape(key_.client_secret), "&refresh_token=", http::escape(key_.refresh_token)));
  }
  if (key_.type == "service_account") {
    const std::optional<std::string> assertion = sign_assertion(key_, sign_in_.scope, std::chrono::system_clock::now());
    if (!assertion) refuse_key_file("its private key is damaged");
    return exchange(client, cat("grant_type=", http::escape("urn:ietf:params:oauth:grant-type:jwt-bearer"),
                                "&assertion=", *assertion));
  }
  constexpr std::string_view kCommand = "gcloud auth application-default print-access-token";
  if (std::optional<Token> token = run_gcloud(kCommand, stop)) return *std::move(token);
  throw Error(ErrorKind::remote,
              cat("credentials of type ", quote(key_.type),
                  " need gcloud, which gave no token. Install it if need be, and run `", kCommand, "` to see why"));
}

std::optional<Token> Credentials::ask_metadata_server(http::Client& client, const Stop& stop) const {
  if (ascii_lower(environment("NO_GCE_CHECK")) == "true") return std::nullopt;
  if (has_worked_) {
    if (std::optional<Token> token = token_in(client.perform(metadata_request()))) return token;
    throw Error(ErrorKind::remote, cat("this machine's metadata server has stopped giving tokens. ", sign_in_.advice),
                ErrorCode::access_denied);
  }
  const Instant began = session_.clock().now();
  // A server that the environment names is there, and may be slow. The usual address is only worth a short try.
  const bool named = !environment("GCE_METADATA_HOST").empty() || !environment("GCE_METADATA_ROOT").empty();
  const Duration patience = named ? std::max<Duration>(kMetadataPatience, session_.stall_timeout()) : kMetadataPatience;
  for (int tries = 0; tries < kMetadataTries && session_.clock().now() - began < patience; ++tries) {
    try {
      http::Request request = metadata_request();
      request.stall_timeout = patience;
      return token_in(client.perform(std::move(request)));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::link) throw;
      session_.notice(Severity::detail, NoticeCode::diagnostic, cat("no token from a metadata server: ", error.what()));
      session_.clock().sleep(50ms * tries, stop);
    }
  }
  return std::nullopt;
}

Token Credentials::exchange(http::Client& client, const std::string& form) const {
  constexpr std::size_t kShown = 200;
  const http::Response response = client.perform({.method = "POST",
                                                  .url = key_.token_uri,
                                                  .headers = {{"Content-Type", "application/x-www-form-urlencoded"}},
                                                  .body = bytes_of(form)});
  if (std::optional<Token> token = token_in(response)) return *std::move(token);
  refuse_key_file(cat("Google refused them (", printable(parse_fault(response.body).message.substr(0, kShown)),
                      "). They may be revoked, or this machine's clock may be wrong"));
}

std::optional<Token> Credentials::run_gcloud(std::string_view command, const Stop& stop) const {
  std::optional<Token> token =
      token_of(platform::output_of(cat(command, " --quiet"), 60s, 16 * kKiB, stop).value_or(""));
  // gcloud does not tell a dropped link from a refusal. Once it has worked, the link is the likelier.
  if (!token && has_worked_) throw Error(ErrorKind::link, cat("gcloud gave no token. Run `", command, "` to see why"));
  return token;
}

void Credentials::refuse_key_file(std::string_view fault) const {
  throw Error(ErrorKind::remote,
              cat("cannot use the Google credentials in ", quote(key_path_), ": ", fault, ". ", sign_in_.advice),
              ErrorCode::access_denied);
}

}  // namespace ptx::store::google
