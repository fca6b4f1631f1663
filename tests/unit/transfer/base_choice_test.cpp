// What a receiver guesses from names and sizes alone.
#include <gtest/gtest.h>

#include "receiver/plan/listed_bases.hpp"
#include "receiver/plan/split_parts.hpp"

namespace ptx::test {
namespace {

using receiver::ListedBases;
using Files = std::vector<std::pair<std::string, std::uint64_t>>;

/// Sizes are in KiB. Every file is pending, except the one that is `here`.
ListedBases bases_of(const Files& files, std::optional<std::size_t> here = {}) {
  std::vector<Entry> entries;
  std::vector<receiver::Presence> presence;
  for (const auto& [path, size] : files) {
    presence.push_back({.is_here = here == entries.size(), .is_pending = here != entries.size()});
    entries.push_back({.path = path, .size = size * kKiB});
  }
  return receiver::choose_bases(Listing({}, std::move(entries)), presence);
}

TEST(ListedBases, AreTheNearestVersionThatIsHereOrComesEarlier) {
  const Files files{{"c-3/optimizer.pt", 900}, {"c-2/optimizer.pt", 890}, {"c-1/optimizer.pt", 880}};
  EXPECT_EQ(bases_of(files), ListedBases({{1, {0}}, {2, {1}}}));
  EXPECT_EQ(bases_of(files, 2), ListedBases({{0, {2}}, {1, {2}}}));
}

TEST(ListedBases, OfAnUnknownFormatMustHaveNearlyTheSameSize) {
  EXPECT_EQ(bases_of({{"data-1.raw", 900}, {"data-2.raw", 901}, {"data-3.raw", 950}}), ListedBases({{1, {0}}}));
}

TEST(ListedBases, MayHaveAnotherNameAndFormatIfBothAreWeights) {
  EXPECT_EQ(bases_of({{"a/pytorch_model.bin", 900}, {"b/optimizer.pt", 900}, {"b/model.safetensors", 890}}),
            ListedBases({{2, {0}}}));
}

TEST(ListedBases, OfAShardAreItsNamesakeOrElseTheOtherModelsShards) {
  const std::string first = "/model-00001-of-00002.safetensors";
  const std::string second = "/model-00002-of-00002.safetensors";
  EXPECT_EQ(bases_of({{"a" + first, 500}, {"a" + second, 500}, {"b" + first, 500}, {"b" + second, 500}}),
            ListedBases({{2, {0}}, {3, {1}}}));
  EXPECT_EQ(bases_of({{"a" + first, 500}, {"a" + second, 500}, {"b" + first, 700}, {"b" + second, 300}}),
            ListedBases({{2, {1, 0}}, {3, {1, 0}}}));
}

TEST(SplitParts, TellWhereTheirFirstWholeChunkStarts) {
  using Starts = std::vector<std::vector<std::uint32_t>>;
  const auto starts = [](const std::vector<receiver::NamedSize>& files) {
    return receiver::likely_chunk_starts(files, 100);
  };
  EXPECT_EQ(starts({{"xaa", 1030}, {"xab", 400}, {"xad", 1030}, {"notes.txt", 500}}),
            Starts({{0}, {0, 70}, {0, 10}, {0}}));
  EXPECT_EQ(starts({{"m.001", 1030}, {"m.002", 1030}}), Starts({{0, 70}, {0, 40, 70}})) << "they count from 0 or 1";
  EXPECT_EQ(starts({{"m.00", 1000}, {"m.01", 1000}}), Starts({{0}, {0}}));
}

}  // namespace
}  // namespace ptx::test
