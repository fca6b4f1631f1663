#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace ptx::store {

/// Nothing unless all of `text` is a number that fits.
template <typename Number = std::uint64_t>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
  Number value = 0;
  const char* const begin = text.data();
  const auto [end, error] = std::from_chars(begin, begin + text.size(), value, base);
  return error == std::errc() && end == begin + text.size() ? std::optional(value) : std::nullopt;
}

/// Nothing if that does not fit.
inline std::optional<std::int64_t> to_nanoseconds(std::optional<std::int64_t> seconds) {
  constexpr std::int64_t kPerSecond = 1'000'000'000;
  if (!seconds || *seconds > INT64_MAX / kPerSecond || *seconds < INT64_MIN / kPerSecond) return std::nullopt;
  return *seconds * kPerSecond;
}

}  // namespace ptx::store
