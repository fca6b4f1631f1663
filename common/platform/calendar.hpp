// Times as text, in the formats of strftime().
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace ptx::platform {

enum class Zone { utc, local };

/// Empty for a time that the system's calendar does not reach.
std::string format_time(std::chrono::system_clock::time_point time, const char* format, Zone zone);
/// Seconds since 1970. Whatever follows the time in `text` is ignored.
std::optional<std::int64_t> parse_utc_time(const std::string& text, const char* format);

}  // namespace ptx::platform
