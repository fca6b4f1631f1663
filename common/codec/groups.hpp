// Sorts differences by the exponent of their base. A step of training moves large and small weights about equally far,
// which is few units in the last place of a large one and many of a small one, so each group gets codes of its own.
#pragma once

#include "common/codec/kernels.hpp"

namespace ptx::codec {

/// A number's group is how many of the bounds its base's key reaches.
struct Groups {
  std::size_t count = 1;
  std::array<std::uint8_t, kMaxGroups - 1> bounds{};  ///< The first count - 1 are used, and ascend strictly.

  std::array<std::uint8_t, 256> by_key() const;
};

/// The eight bits after the sign: the exponent of an fp32 or bf16, and that of an fp16 with three bits more.
constexpr std::uint8_t key_of(std::uint8_t top_byte, std::uint8_t second_byte) {
  return static_cast<std::uint8_t>((top_byte << 1) | (second_byte >> 7));
}

/// Where each group starts in a plane. The entry after the last group's is the plane's length.
using GroupStarts = std::array<std::size_t, kMaxGroups + 1>;

GroupStarts group_starts(const Numbers& numbers, const Groups& groups);

/// Applies Transform::subtract and puts the numbers in order of group, or undoes that. `starts` must come from
/// group_starts() with the same arguments.
void group_differences(const Numbers& numbers, const Groups& groups, const GroupStarts& starts,
                       const std::uint8_t* from, std::uint8_t* to);
void ungroup_differences(const Numbers& numbers, const Groups& groups, const GroupStarts& starts,
                         const std::uint8_t* from, std::uint8_t* to);

}  // namespace ptx::codec
