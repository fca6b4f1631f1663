#include "common/checkpoint/name_patterns.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>

namespace ptx::checkpoint {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// Works from the end, where nearly every name differs at once.
bool matches(std::string_view pattern, std::string_view name) {
  for (; !pattern.empty(); pattern.remove_suffix(1)) {
    if (pattern.back() == '*') {
      pattern.remove_suffix(1);
      if (pattern.empty()) return true;
      for (; !name.empty(); name.remove_suffix(1)) {
        if (matches(pattern, name)) return true;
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

bool NamePatterns::match(std::string_view name) const {
  return std::any_of(patterns_.begin(), patterns_.end(),
                     [&](std::string_view pattern) { return matches(pattern, name); });
}

}  // namespace ptx::checkpoint
