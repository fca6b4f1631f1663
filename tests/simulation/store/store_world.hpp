// Senders, a pruner and a reader at one store. All that they do to it is the real code.
#pragma once

#include "tests/simulation/world.hpp"

namespace ptx::test {

/// Plays one seed. After each change to the store, every confirmed save that nobody asked to delete must come back
/// whole, and nothing may come back mixed. Returns the first breach, or "". A trace goes to standard output.
std::string simulate_store(std::uint64_t seed, Counts& counts, bool is_traced = false);

}  // namespace ptx::test
