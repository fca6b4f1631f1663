// The loops that turn little-endian numbers into byte planes and back, and that sort them into groups.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "common/base/bytes.hpp"

namespace ptx::codec {

inline constexpr std::size_t kMaxWidth = 4;
inline constexpr std::size_t kMaxGroups = 8;

/// What is done to each number before its bytes are dealt into planes.
enum class Transform : std::uint8_t {
  none,
  rotate,    ///< Rotates the top 16 bits left by one, so that an fp32 or bf16 exponent fills a byte.
  subtract,  ///< Takes away the base's number and zigzags the result, so that small changes have zero high bytes.
};

/// One pointer for each byte of a number, least significant first.
using Planes = std::array<std::uint8_t*, kMaxWidth>;
using ConstPlanes = std::array<const std::uint8_t*, kMaxWidth>;

/// `count` numbers of `width` bytes, 2 or 4.
struct Numbers {
  std::size_t width = 0;
  std::size_t count = 0;
  Transform transform = Transform::none;
  const std::uint8_t* base = nullptr;  ///< As many numbers again. Only Transform::subtract reads them.

  /// Needs a base.
  [[nodiscard]] Numbers part(std::size_t first, std::size_t size) const {
    return {width, size, transform, base + first * width};
  }
};

/// A number's group is how many of these its base's key reaches. They ascend, and an unused one is 256.
using Bounds = std::array<std::uint16_t, kMaxGroups - 1>;
using PerGroup = std::array<std::uint32_t, kMaxGroups>;

/// The loops for one instruction set. No pointer needs alignment, and no output may overlap an input.
struct Kernels {
  std::string_view name;
  void (*split)(const Numbers& numbers, const std::uint8_t* from, const Planes& to);
  void (*join)(const Numbers& numbers, const ConstPlanes& from, std::uint8_t* to);
  /// How many of the numbers are in each group or a later one.
  PerGroup (*count)(const Numbers& numbers, const Bounds& bounds);
  /// Gives each number in turn the `next` place of its group, and moves that on by one.
  void (*place)(const Numbers& numbers, const Bounds& bounds, PerGroup& next, std::uint32_t* places);
};

/// Every set that this processor can run, slowest first. All give the same bytes.
const std::vector<Kernels>& supported_kernels();

inline const Kernels& best_kernels() { return supported_kernels().back(); }

}  // namespace ptx::codec
