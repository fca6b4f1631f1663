#include "common/store/gcs/bucket.hpp"

#include "common/base/environment.hpp"
#include "common/store/google/api.hpp"

namespace ptx::store::gcs {
namespace {

constexpr const char* kEmulatorVariable = "STORAGE_EMULATOR_HOST";
constexpr const char* kEndpointVariable = "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE";

std::string find_origin() {
  if (auto emulator = google::origin_in(kEmulatorVariable, "http")) return *std::move(emulator);
  return google::origin_in(kEndpointVariable, "https").value_or("https://storage.googleapis.com");
}

google::SignIn sign_in() {
  using enum google::TokenSource;
  return {environment(kEmulatorVariable).empty() ? std::vector{key_file, metadata_server}
                                                 : std::vector<google::TokenSource>(),
          "https://www.googleapis.com/auth/devstorage.read_write", kSignInAdvice};
}

}  // namespace

Bucket::Bucket(std::string name, Session& session)
    : name_(std::move(name)), origin_(find_origin()), context_(session), credentials_(session, sign_in()) {}

std::string Bucket::quota_project() const {
  const std::string named = environment("GOOGLE_CLOUD_QUOTA_PROJECT");
  return named.empty() ? credentials_.quota_project() : named;
}

}  // namespace ptx::store::gcs
