// PTX_SEEDS sets how many seeds to play.
#include <gtest/gtest.h>

#include <iostream>

#include "common/base/environment.hpp"
#include "tests/simulation/world.hpp"

namespace ptx::test {
namespace {

constexpr std::uint64_t kUsualSeeds = 200;

TEST(Simulation, TheFiveRulesHold) {
  const std::uint64_t seeds = environment("PTX_SEEDS").empty() ? kUsualSeeds : std::stoull(environment("PTX_SEEDS"));
  Counts counts;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) ASSERT_EQ(simulate(seed, Fault::none, counts), "");
  for (const auto& [what, count] : counts) std::cout << count << ' ' << what << '\n';
  EXPECT_EQ(counts.size(), 10U) << "some kind of event never happened";
}

TEST(Simulation, CatchesTheOldFaults) {
  for (const auto& [fault, rule] : std::map<Fault, std::string>{{Fault::any_marker_counts, "rule 3"},
                                                                {Fault::formats_are_ignored, "rule 1"},
                                                                {Fault::every_run_is_this_one, "rule 5"},
                                                                {Fault::size_proves_sameness, "rule 4"}}) {
    Counts counts;
    std::string breach;
    for (std::uint64_t seed = 0; seed < 5000 && breach.find(rule) == std::string::npos; ++seed) {
      breach = simulate(seed, fault, counts);
    }
    EXPECT_NE(breach.find(rule), std::string::npos) << rule;
    std::cout << breach << '\n';
  }
}

}  // namespace
}  // namespace ptx::test
