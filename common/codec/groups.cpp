#include "common/codec/groups.hpp"

#include <algorithm>

#include "common/codec/words.hpp"

namespace ptx::codec {
namespace {

/// So many numbers and their places fit the first-level cache.
constexpr std::size_t kBlockSize = 1024;

Bounds bounds_of(const Groups& groups) {
  Bounds bounds{};
  bounds.fill(256);
  std::copy_n(groups.bounds.begin(), groups.count - 1, bounds.begin());
  return bounds;
}

/// Calls visit(first number, how many, their places) for each block in turn.
template <typename Visit>
void for_each_block(const Numbers& numbers, const Groups& groups, const GroupStarts& starts, Visit visit) {
  const Bounds bounds = bounds_of(groups);
  PerGroup next{};
  for (std::size_t group = 0; group < kMaxGroups; ++group) next[group] = static_cast<std::uint32_t>(starts[group]);
  std::array<std::uint32_t, kBlockSize> places{};
  for (std::size_t first = 0; first < numbers.count; first += kBlockSize) {
    const std::size_t count = std::min(kBlockSize, numbers.count - first);
    best_kernels().place(numbers.part(first, count), bounds, next, places.data());
    visit(first, count, places.data());
  }
}

// The arithmetic has a loop of its own, which vectorises, so that only one load and one store for each number do not.

template <typename Word>
void scatter(const Numbers& numbers, const Groups& groups, const GroupStarts& starts, const std::uint8_t* from,
             std::uint8_t* to) {
  const auto visit = [from, to, base = numbers.base](std::size_t first, std::size_t count,
                                                     const std::uint32_t* places) {
    std::array<Word, kBlockSize> words;
    for (std::size_t i = 0; i < count; ++i) {
      words[i] = zigzag(static_cast<Word>(load<Word>(from, first + i) - load<Word>(base, first + i)));
    }
    for (std::size_t i = 0; i < count; ++i) store(to, places[i], words[i]);
  };
  for_each_block(numbers, groups, starts, visit);
}

template <typename Word>
void gather(const Numbers& numbers, const Groups& groups, const GroupStarts& starts, const std::uint8_t* from,
            std::uint8_t* to) {
  const auto visit = [from, to, base = numbers.base](std::size_t first, std::size_t count,
                                                     const std::uint32_t* places) {
    std::array<Word, kBlockSize> words;
    for (std::size_t i = 0; i < count; ++i) words[i] = load<Word>(from, places[i]);
    for (std::size_t i = 0; i < count; ++i) {
      store(to, first + i, static_cast<Word>(load<Word>(base, first + i) + unzigzag(words[i])));
    }
  };
  for_each_block(numbers, groups, starts, visit);
}

}  // namespace

std::array<std::uint8_t, 256> Groups::by_key() const {
  std::array<std::uint8_t, 256> groups{};
  for (std::size_t group = 1; group < count; ++group) {
    std::fill(groups.begin() + bounds[group - 1], groups.end(), static_cast<std::uint8_t>(group));
  }
  return groups;
}

GroupStarts group_starts(const Numbers& numbers, const Groups& groups) {
  if (groups.count == 1) return {0, numbers.count};
  const PerGroup reaching = best_kernels().count(numbers, bounds_of(groups));
  GroupStarts starts{};
  for (std::size_t group = 0; group < kMaxGroups; ++group) starts[group] = numbers.count - reaching[group];
  starts.back() = numbers.count;
  return starts;
}

void group_differences(const Numbers& numbers, const Groups& groups, const GroupStarts& starts,
                       const std::uint8_t* from, std::uint8_t* to) {
  (numbers.width == 2 ? scatter<std::uint16_t> : scatter<std::uint32_t>)(numbers, groups, starts, from, to);
}

void ungroup_differences(const Numbers& numbers, const Groups& groups, const GroupStarts& starts,
                         const std::uint8_t* from, std::uint8_t* to) {
  (numbers.width == 2 ? gather<std::uint16_t> : gather<std::uint32_t>)(numbers, groups, starts, from, to);
}

}  // namespace ptx::codec
