#include "common/store/gcs/credentials.hpp"

#include <algorithm>

#include "common/base/environment.hpp"
#include "common/base/text.hpp"
#include "common/fs/file.hpp"
#include "common/fs/path.hpp"
#include "common/store/download.hpp"
#include "common/store/gcs/gcloud.hpp"
#include "common/store/gcs/jwt.hpp"

namespace ptx::store::gcs {
namespace {

constexpr std::size_t kMostKeyFileBytes = 256 * kKiB;
constexpr Duration kRenewEarlyBy = 225s;
constexpr int kMostRejections = 3;
constexpr Duration kMetadataPatience = 3s;
constexpr int kMetadataTries = 3;
/// gcloud does not say how long its token has left.
constexpr std::chrono::seconds kGcloudTokenLifetime = 15min;

/// Empty if there is none.
std::string find_key_file() {
  if (std::string named = environment("GOOGLE_APPLICATION_CREDENTIALS"); !named.empty()) return named;
  std::string folder = environment("CLOUDSDK_CONFIG");
  if (folder.empty()) folder = platform::application_folder(".config", "APPDATA") + "/gcloud";
  const std::string path = fs::join(folder, "application_default_credentials.json");
  return fs::status_of(path) ? path : "";
}

[[noreturn]] void refuse_key_file(const std::string& path, std::string_view fault) {
  throw Error(ErrorKind::remote,
              cat("cannot use the Google credentials in ", quote(path), ": ", fault, ". ", kSignInAdvice),
              ErrorCode::access_denied);
}

/// People put a key or a token in the variable by mistake, so a value that names no file is shown only if it is a name.
void refuse_if_secret(const std::string& value) {
  if (value.ends_with(".json") && value.find_first_of("{\"\n") == std::string::npos) return;
  throw Error(
      ErrorKind::remote,
      "GOOGLE_APPLICATION_CREDENTIALS names no file that can be read. It must be the path of a key file, and not "
      "the key itself: save the key as a file, and set the variable to its path",
      ErrorCode::access_denied);
}

KeyFile read_key_file(const std::string& path) {
  try {
    if (auto key = parse_key_file(fs::File::open_to_read(path).read_all(kMostKeyFileBytes))) return *std::move(key);
  } catch (const fs::SystemError& error) {
    refuse_if_secret(path);
    refuse_key_file(path, error.reason());
  }
  refuse_key_file(path, "it is not a JSON credentials file");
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

Credentials::Credentials(Session& session, bool wanted) : session_(session) {
  if (!wanted) return;
  key_path_ = find_key_file();
  if (!key_path_.empty()) {
    key_ = read_key_file(key_path_);
    origin_ = Origin::key_file;
  } else if (ascii_lower(environment("NO_GCE_CHECK")) != "true") {
    origin_ = Origin::unknown;
  }
  quota_project_ = environment("GOOGLE_CLOUD_QUOTA_PROJECT");
  if (quota_project_.empty()) quota_project_ = key_.quota_project_id;
}

std::string Credentials::token(http::Client& client, const Stop& stop) {
  const std::lock_guard lock(mutex_);
  const Instant now = session_.clock().now();
  if (!token_.empty() && now < renew_at_) return token_;
  if (const std::optional<Token> fresh = fetch(client, stop)) {
    const Duration lifetime = fresh->lifetime;
    token_ = fresh->value;
    renew_at_ = now + lifetime - std::min(kRenewEarlyBy, lifetime / 2);
  }
  return token_;
}

bool Credentials::note_rejected(const std::string& token) {
  const std::lock_guard lock(mutex_);
  if (token.empty()) return false;
  if (token == token_) {
    token_.clear();
    ++rejections_;
  }
  return rejections_ < kMostRejections;
}

std::string Credentials::identity() const {
  if (!key_.client_email.empty()) return quote(key_.client_email);
  return key_path_.empty() ? "this machine's Google account" : cat("the account in ", quote(key_path_));
}

std::optional<Token> Credentials::fetch(http::Client& client, const Stop& stop) {
  if (origin_ == Origin::none) return std::nullopt;
  if (origin_ == Origin::unknown) return look_for_metadata_server(client, stop);
  if (origin_ == Origin::metadata_server) {
    if (std::optional<Token> token = token_in(client.perform(metadata_request()))) return token;
    throw Error(ErrorKind::remote, cat("this machine's metadata server has stopped giving tokens. ", kSignInAdvice),
                ErrorCode::access_denied);
  }
  if (key_.type == "authorized_user") {
    return exchange(client, cat("grant_type=refresh_token&client_id=", http::escape(key_.client_id), "&client_secret=",
                                http::escape(key_.client_secret), "&refresh_token=", http::escape(key_.refresh_token)));
  }
  if (key_.type == "service_account") {
    const std::optional<std::string> assertion = sign_assertion(key_, std::chrono::system_clock::now());
    if (!assertion) refuse_key_file(key_path_, "its private key is damaged");
    return exchange(client, cat("grant_type=", http::escape("urn:ietf:params:oauth:grant-type:jwt-bearer"),
                                "&assertion=", *assertion));
  }
  return run_gcloud(stop);
}

std::optional<Token> Credentials::look_for_metadata_server(http::Client& client, const Stop& stop) {
  const Instant began = session_.clock().now();
  // A server that the environment names is there, and may be slow. The usual address is only worth a short try.
  const bool named = !environment("GCE_METADATA_HOST").empty() || !environment("GCE_METADATA_ROOT").empty();
  const Duration patience = named ? std::max<Duration>(kMetadataPatience, session_.stall_timeout()) : kMetadataPatience;
  std::optional<Token> token;
  for (int tries = 0; tries < kMetadataTries && session_.clock().now() - began < patience; ++tries) {
    try {
      http::Request request = metadata_request();
      request.stall_timeout = patience;
      token = token_in(client.perform(std::move(request)));
      break;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::link) throw;
      session_.notice(Severity::detail, NoticeCode::diagnostic, cat("no token from a metadata server: ", error.what()));
      session_.clock().sleep(50ms * tries, stop);
    }
  }
  origin_ = token ? Origin::metadata_server : Origin::none;
  return token;
}

Token Credentials::exchange(http::Client& client, const std::string& form) const {
  constexpr std::size_t kShown = 200;
  const http::Response response = client.perform({.method = "POST",
                                                  .url = key_.token_uri,
                                                  .headers = {{"Content-Type", "application/x-www-form-urlencoded"}},
                                                  .body = bytes_of(form)});
  if (std::optional<Token> token = token_in(response)) return *std::move(token);
  refuse_key_file(key_path_, cat("Google refused them (", printable(parse_error(response.body).substr(0, kShown)),
                                 "). They may be revoked, or this machine's clock may be wrong"));
}

Token Credentials::run_gcloud(const Stop& stop) const {
  if (std::optional<std::string> token = ask_gcloud_for_token(stop)) return {*std::move(token), kGcloudTokenLifetime};
  // gcloud does not tell a dropped link from a refusal. Once it has worked, the link is the likelier.
  const bool has_worked = renew_at_ != Instant();
  throw Error(has_worked ? ErrorKind::link : ErrorKind::remote,
              cat("credentials of type ", quote(key_.type),
                  " need gcloud, which gave no token. Install it if need be, "
                  "and run `",
                  kGcloudTokenCommand, "` to see why"));
}

}  // namespace ptx::store::gcs
