// Fitting a bucket's names, which may be anything, into a Listing, where even a skipped entry needs a safe path.
#pragma once

#include <string>
#include <unordered_set>

namespace ptx::receiver {

/// A safe path that resembles `path`, so that filters and people can still recognise it.
std::string stand_in_for(std::string_view path);

/// Hands out safe paths so that none is used twice, and none lies beneath a file.
class PathSpace {
 public:
  /// Adds the folders above it too. Call it before any claim.
  void add_folder(std::string_view path);
  /// Takes `path` for something that is no folder, if it is free.
  [[nodiscard]] bool claim(const std::string& path);
  /// Takes `path` or else a similar one, and returns it.
  std::string claim_near(const std::string& path);

 private:
  [[nodiscard]] bool is_at_or_beneath_a_file(std::string_view path) const;

  std::unordered_set<std::string> folders_;
  std::unordered_set<std::string> files_;
  std::size_t clashes_ = 0;
};

}  // namespace ptx::receiver
