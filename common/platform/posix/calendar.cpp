#include "common/platform/calendar.hpp"

#include <array>
#include <ctime>

namespace ptx::platform {

std::string format_time(std::chrono::system_clock::time_point time, const char* format, Zone zone) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm parts{};
  if ((zone == Zone::utc ? ::gmtime_r(&seconds, &parts) : ::localtime_r(&seconds, &parts)) == nullptr) return "";
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

std::optional<std::int64_t> parse_utc_time(const std::string& text, const char* format) {
  std::tm parts{};
  if (::strptime(text.c_str(), format, &parts) == nullptr) return std::nullopt;
  return ::timegm(&parts);
}

}  // namespace ptx::platform
