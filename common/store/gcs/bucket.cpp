#include "common/store/gcs/bucket.hpp"

#include "common/base/environment.hpp"
#include "common/base/text.hpp"

namespace ptx::store::gcs {
namespace {

constexpr const char* kEmulatorVariable = "STORAGE_EMULATOR_HOST";
constexpr const char* kEndpointVariable = "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE";

/// `scheme` stands in where the variable holds a bare host and port.
std::optional<std::string> origin_in(const char* variable, std::string_view scheme) {
  const std::string value = environment(variable);
  if (value.empty()) return std::nullopt;
  const auto url = http::Url::parse(value.find("://") == std::string::npos ? cat(scheme, "://", value) : value);
  if (!url)
    throw Error(ErrorKind::usage, cat(variable, " is ", quote(value), ". Set it to a server's URL, or unset it"));
  return url->origin;
}

std::string find_origin() {
  if (auto emulator = origin_in(kEmulatorVariable, "http")) return *std::move(emulator);
  return origin_in(kEndpointVariable, "https").value_or("https://storage.googleapis.com");
}

}  // namespace

Bucket::Bucket(std::string name, Session& session)
    : name_(std::move(name)),
      origin_(find_origin()),
      context_(session),
      credentials_(session, environment(kEmulatorVariable).empty()) {}

}  // namespace ptx::store::gcs
