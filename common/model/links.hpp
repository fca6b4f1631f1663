// Where a listed link leads, judged by names alone.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ptx {

/// The listed path that the link at `path` names. Nothing if `target` is absolute, or climbs out of the destination.
std::optional<std::string> path_named_by(std::string_view path, std::string_view target);
/// A target that leads from the link at `path` to the listed path `wanted`.
std::string target_for(std::string_view path, std::string_view wanted);

}  // namespace ptx
