#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/model/listing.hpp"

namespace ptx {

/// --include and --exclude. A glob matches any run of whole components of a path, or with a leading '/' only a run at
/// its start, so what matches a folder matches everything in it. A component `**` is any number of folders.
class Filter {
 public:
  Filter(const std::vector<std::string>& include, const std::vector<std::string>& exclude);

  [[nodiscard]] bool excludes(std::string_view path) const { return any_matches(exclude_, path); }
  /// Whether `path` is wanted for its own sake.
  [[nodiscard]] bool wants(std::string_view path) const;
  /// Which entries to transfer: those that are wanted, the files that wanted links lead to unless they are excluded,
  /// the folders above these, and whatever was skipped at the source and might be a folder that holds something wanted.
  /// What is wanted may also lie in the `archives`, so all of those come, unless --include chooses among them.
  [[nodiscard]] std::vector<bool> select(std::span<const Entry> entries,
                                         std::span<const EntryIndex> archives = {}) const;

 private:
  using Glob = std::vector<std::string>;  ///< One pattern for each component.

  static std::vector<Glob> compile(const std::vector<std::string>& patterns);
  static bool any_matches(const std::vector<Glob>& globs, std::string_view path);

  void select_link_targets(std::span<const Entry> entries, std::vector<bool>& selected) const;

  std::vector<Glob> include_;
  std::vector<Glob> exclude_;
};

/// Finds the globs that match nothing. Such a slip would move gigabytes that were not wanted, or leave out a file that
/// was, in silence.
class GlobAudit {
 public:
  GlobAudit(const std::vector<std::string>& include, const std::vector<std::string>& exclude);

  void see(std::string_view path);
  /// A sentence for each glob that has matched no path so far.
  [[nodiscard]] std::vector<std::string> complaints() const;

 private:
  struct Suspect {
    std::string as_given;
    Filter filter;
  };

  std::vector<Suspect> suspects_;
  std::string example_;
};

}  // namespace ptx
