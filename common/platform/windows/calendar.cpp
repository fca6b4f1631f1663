#include "common/platform/calendar.hpp"

#include <array>
#include <ctime>
#include <iomanip>
#include <sstream>

namespace ptx::platform {

std::string format_time(std::chrono::system_clock::time_point time, const char* format, Zone zone) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm parts{};
  if ((zone == Zone::utc ? ::gmtime_s(&parts, &seconds) : ::localtime_s(&parts, &seconds)) != 0) return "";
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

std::optional<std::int64_t> parse_utc_time(const std::string& text, const char* format) {
  std::tm parts{};
  std::istringstream stream(text);
  if (!(stream >> std::get_time(&parts, format))) return std::nullopt;
  const std::int64_t seconds = ::_mkgmtime64(&parts);
  return seconds < 0 ? std::nullopt : std::optional(seconds);
}

}  // namespace ptx::platform
