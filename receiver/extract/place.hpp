#pragma once

#include <optional>
#include <string>

#include "common/base/problem.hpp"
#include "receiver/disk/aliases.hpp"

namespace ptx::receiver {

/// A path at the destination, as it was before anything arrived for it.
struct Place {
  std::optional<fs::Status> occupant;
  /// Why the occupant must stay, even if it differs. Empty if there is none, or it may be replaced.
  Problem reason_to_keep;

  static Place at(std::string_view path, fs::Confined& tree, Aliases& aliases, const Options& options);
};

/// The reason to give when Committer::move() fails.
inline const Problem kPlaceTaken{Reason::disturbed, "something else was written under this name meanwhile"};

}  // namespace ptx::receiver
