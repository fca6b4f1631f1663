#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace ptx::checkpoint {

/// Patterns for one file or folder name. `*` stands for any text, and `#` for a whole run of digits.
class NamePatterns {
 public:
  NamePatterns() = default;
  /// Takes a literal with spaces between the patterns.
  NamePatterns(const char* patterns);  // NOLINT(google-explicit-constructor): keeps the table of layouts readable

  /// What the last `#` of the first matching pattern stands for, or 0 if it has none. Nothing if no pattern matches.
  [[nodiscard]] std::optional<std::uint64_t> number_in(std::string_view name) const;
  [[nodiscard]] bool match(std::string_view name) const { return number_in(name).has_value(); }

 private:
  std::vector<std::string_view> patterns_;
};

}  // namespace ptx::checkpoint
