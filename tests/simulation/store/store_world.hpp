// Senders, a pruner and a reader at one store. All that they do to it is the real code.
#pragma once

#include "tests/simulation/world.hpp"

namespace ptx::test {

enum class Cast : std::uint8_t {
  usual,
  with_owner,  ///< Who runs `rm` and `prune --keep-last 0`.
};

/// Plays one seed. After each change to the store, every confirmed save that nobody asked to delete must come back
/// whole, and nothing may come back mixed. Returns the first breach, or "". A trace goes to standard output.
std::string simulate_store(std::uint64_t seed, Cast cast, Counts& counts, bool is_traced = false);

}  // namespace ptx::test
