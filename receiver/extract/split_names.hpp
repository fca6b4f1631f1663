// The names and sizes that `split` gives to the parts of a file. No I/O. They only suggest: the contents decide.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "receiver/extract/archive_names.hpp"

namespace ptx::receiver {

/// What one folder holds.
using FolderNames = std::set<std::string, std::less<>>;

/// A name, read as that of a part: "run.tgz.", "aa" and "".
struct PartName {
  std::string prefix;
  std::string counter;
  std::string suffix;

  [[nodiscard]] std::string text() const { return prefix + counter + suffix; }
  /// What the name says of the file that was split.
  [[nodiscard]] NameKind kind() const;
  /// Whether a file would hardly have this name unless it were a part.
  [[nodiscard]] bool is_evident() const;
};

/// The name in `names` that starts a count, from "aa", "00" or "01", to which `name` could belong.
std::optional<PartName> find_first_part(std::string_view name, const FolderNames& names);

struct PartSeries {
  std::vector<std::string> parts;  ///< From the first, without a gap.
  std::string next;                ///< The name that would follow them.
  std::vector<std::string> later;  ///< Names of the same pattern beyond the gap.
};

PartSeries list_parts(const PartName& first, const FolderNames& names);

/// If `name` is plainly a later part, and `names` lacks the first one, that one's name.
std::optional<PartName> find_missing_first_part(std::string_view name, const FolderNames& names);

/// The first part that is shorter than `split` would have made it. The last may have any size up to the others'.
std::optional<std::size_t> find_short_part(std::span<const std::uint64_t> sizes);

}  // namespace ptx::receiver
