#pragma once

#include <optional>
#include <string>

#include "common/base/stop.hpp"

namespace ptx::store::gcs {

inline constexpr std::string_view kGcloudTokenCommand = "gcloud auth application-default print-access-token";

/// Runs kGcloudTokenCommand. Returns nothing if gcloud is missing, fails, or takes over a minute.
std::optional<std::string> ask_gcloud_for_token(const Stop& stop);

}  // namespace ptx::store::gcs
