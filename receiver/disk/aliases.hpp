#pragma once

#include <map>
#include <set>
#include <string>

#include "common/fs/confined.hpp"

namespace ptx::receiver {

/// Finds paths to which the disk answers with a file that is spelt otherwise, as one that folds case or accents does.
/// It lists each folder once. One thread at a time; `root` must outlive it.
class Aliases {
 public:
  explicit Aliases(const fs::Directory& root) : tree_(root) {}

  /// Something must exist at `path`.
  [[nodiscard]] bool is_alias(std::string_view path);

 private:
  fs::Confined tree_;
  std::map<std::string, std::set<std::string, std::less<>>, std::less<>> names_in_folder_;
};

}  // namespace ptx::receiver
