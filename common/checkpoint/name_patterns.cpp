#include "common/checkpoint/name_patterns.hpp"

#include <algorithm>
#include <charconv>

namespace ptx::checkpoint {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Works from the end, where nearly every name differs at once.
bool matches(std::string_view pattern, std::string_view name, std::optional<std::uint64_t>& number) {
  for (; !pattern.empty(); pattern.remove_suffix(1)) {
    if (pattern.back() == '*') {
      pattern.remove_suffix(1);
      if (pattern.empty()) return true;
      for (const std::optional<std::uint64_t> before = number; !name.empty(); name.remove_suffix(1)) {
        if (matches(pattern, name, number)) return true;
        number = before;
      }
      return false;
    }
    if (name.empty()) return false;
    if (pattern.back() != '#') {
      if (pattern.back() != name.back()) return false;
      name.remove_suffix(1);
      continue;
    }
    const auto digits =
        static_cast<std::size_t>(std::find_if_not(name.rbegin(), name.rend(), is_digit) - name.rbegin());
    const char* end = name.data() + name.size();
    std::uint64_t value = 0;
    if (std::from_chars(end - digits, end, value).ec != std::errc()) return false;
    number = number.value_or(value);
    name.remove_suffix(digits);
  }
  return name.empty();
}

}  // namespace

NamePatterns::NamePatterns(const char* patterns) {
  for (std::string_view rest = patterns; !rest.empty();) {
    patterns_.push_back(rest.substr(0, rest.find(' ')));
    rest.remove_prefix(std::min(rest.size(), patterns_.back().size() + 1));
  }
}

std::optional<std::uint64_t> NamePatterns::number_in(std::string_view name) const {
  for (const std::string_view pattern : patterns_) {
    std::optional<std::uint64_t> number;
    if (matches(pattern, name, number)) return number.value_or(0);
  }
  return std::nullopt;
}

}  // namespace ptx::checkpoint
