#pragma once

#include <string_view>
#include <vector>

namespace ptx::checkpoint {

/// Patterns for one file or folder name. `*` stands for any text, and `#` for a whole number that fits 64 bits.
class NamePatterns {
 public:
  NamePatterns() = default;
  /// Takes a literal with spaces between the patterns.
  NamePatterns(const char* patterns);  // NOLINT(google-explicit-constructor): keeps the table of layouts readable

  [[nodiscard]] bool match(std::string_view name) const;

 private:
  std::vector<std::string_view> patterns_;
};

}  // namespace ptx::checkpoint
