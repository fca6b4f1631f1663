// PTX_SEEDS sets how many seeds to play, and PTX_FIRST_SEED where to start. A single seed is traced.
#include <gtest/gtest.h>

#include <iostream>

#include "common/base/environment.hpp"
#include "tests/simulation/store/store_world.hpp"

namespace ptx::test {
namespace {

constexpr std::uint64_t kUsualSeeds = 40;

std::uint64_t setting(const char* name, std::uint64_t usual) {
  return environment(name).empty() ? usual : std::stoull(environment(name));
}

TEST(StoreSimulation, NothingConfirmedIsLostAndNothingIsMixed) {
  const std::uint64_t first = setting("PTX_FIRST_SEED", 0);
  const std::uint64_t seeds = setting("PTX_SEEDS", kUsualSeeds);
  Counts counts;
  for (std::uint64_t seed = first; seed < first + seeds; ++seed) {
    const std::string breach = simulate_store(seed, seed % 2 == 0 ? Cast::with_owner : Cast::usual, counts, seeds == 1);
    if (!breach.empty()) ADD_FAILURE() << "seed " << seed << ": " << breach;
  }
  for (const auto& [what, count] : counts) std::cout << count << ' ' << what << '\n';
  std::erase_if(counts, [](const auto& counted) { return counted.second == 0; });
  EXPECT_TRUE(seeds < kUsualSeeds || counts.size() == 14) << "some kind of event never happened";
}

TEST(StoreSimulation, TheSeedsThatHaveFoundFaultsFindNone) {
  Counts counts;
  for (const std::uint64_t seed :
       {1230, 2065, 2177, 2595, 4067, 9649, 10684, 12193, 12965, 32577, 43823, 50045, 60361, 89485})
    EXPECT_EQ(simulate_store(seed, Cast::usual, counts), "") << seed;
  for (const std::uint64_t seed :
       {6642, 7828, 21742, 22338, 24910, 32438, 46024, 50742, 70050, 70056, 73578, 75436, 105986, 109444, 111862})
    EXPECT_EQ(simulate_store(seed, Cast::with_owner, counts), "") << seed;
}

}  // namespace
}  // namespace ptx::test
