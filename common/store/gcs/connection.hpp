// Requests to Cloud Storage's JSON API.
#pragma once

#include "common/base/retry.hpp"
#include "common/store/gcs/bucket.hpp"
#include "common/store/google/api.hpp"

namespace ptx::store::gcs {

using google::is_intercepted;

/// One thread's way to a bucket.
class Connection final : public DownloadApi {
 public:
  Connection(Bucket& bucket, const Stop& stop) : bucket_(bucket), stop_(stop), client_(bucket.context(), stop) {}

  /// A request with credentials for the object `name`, or for the list of objects if that is empty.
  http::Request object_request(std::string method, const std::string& name, std::string_view query);
  http::Request request(std::string method, std::string_view path, std::string_view query);
  /// Returns if `response` is a success, and otherwise throws Refusal or ErrorKind::link. `secret` is kept out of the
  /// message, as the token is.
  void check(const http::Response& response, Action action, std::string_view name, std::string_view secret = {});

  http::Request request_for(const Object& object) override;
  std::optional<bool> names_version(const http::Response& response, const Object& object) override;
  std::string explain_or_redirect(const http::Response& response, const Object& object) override;
  void note_success() override { bucket_.credentials().note_accepted(); }

  [[nodiscard]] Bucket& bucket() const { return bucket_; }
  [[nodiscard]] Session& session() const { return bucket_.session(); }
  [[nodiscard]] const Stop& stop() const { return stop_; }
  [[nodiscard]] http::Client& client() { return client_; }

 private:
  [[nodiscard]] std::string advice(const http::Response& response, Action action) const;

  Bucket& bucket_;
  const Stop& stop_;
  http::Client client_;
  std::string token_;  ///< The one in the latest request.
};

/// For `ifGenerationMatch`, where 0 stands for no object.
inline std::string generation_of(const Version& version) { return version.empty() ? "0" : version; }

}  // namespace ptx::store::gcs
