#include "common/store/gcs/gcloud.hpp"

#include "common/base/bytes.hpp"
#include "common/platform/subprocess.hpp"

namespace ptx::store::gcs {

std::optional<std::string> ask_gcloud_for_token(const Stop& stop) {
  const std::string output =
      platform::output_of({"gcloud", "auth", "application-default", "print-access-token", "--quiet"}, 60s, 16 * kKiB,
                          stop)
          .value_or("");
  const std::string token = output.substr(0, output.find_first_of(" \r\n"));
  return token.empty() ? std::nullopt : std::optional(token);
}

}  // namespace ptx::store::gcs
