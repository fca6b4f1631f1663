// A watch from start to finish, in memory. The tracker, the evidence, the replace policy and the choice of what to
// remove are the real ones. The disks, the link and the receiver's renames are a model.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace ptx::test {

/// A mistake that must be caught, made by hiding from the real code the fact that it lacked.
enum class Fault : std::uint8_t {
  none,
  any_marker_counts,
  formats_are_ignored,
  every_run_is_this_one,
  size_proves_sameness,
};

using Counts = std::map<std::string, std::uint64_t>;

/// Plays one seed, and checks the five rules after every step. Returns the first breach, or "".
std::string simulate(std::uint64_t seed, Fault fault, Counts& counts);

}  // namespace ptx::test
