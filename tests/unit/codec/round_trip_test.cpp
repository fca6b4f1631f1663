#include <gtest/gtest.h>

#include <algorithm>

#include "common/codec/codec.hpp"
#include "common/codec/groups.hpp"
#include "tests/unit/codec/samples.hpp"

namespace ptx::codec {
namespace {

// One encoder and one decoder serve each test, so that anything left over from an earlier chunk shows.
class RoundTrip : public testing::Test {
 protected:
  Coding check(const Bytes& chunk, const Bytes& base) {
    const Encoded encoded = encoder.encode(chunk, base);
    EXPECT_LE(encoded.bytes.size(), chunk.size());
    const Bytes sent(encoded.bytes.begin(), encoded.bytes.end());
    Bytes decoded(chunk.size(), 0xaa);
    EXPECT_TRUE(decoder.decode({encoded.coding, sent}, base, decoded));
    EXPECT_TRUE(decoded == chunk) << chunk.size() << " bytes in coding " << static_cast<int>(encoded.coding);
    return encoded.coding;
  }

  Samples samples{2};
  Encoder encoder;
  Decoder decoder;
};

TEST_F(RoundTrip, EveryShortLength) {
  for (std::size_t size = 0; size < 1100; ++size) {
    const Bytes chunk = samples.mixture(size);
    check(chunk, {});
    check(chunk, samples.edited(chunk));
  }
}

TEST_F(RoundTrip, MixturesInEveryCoding) {
  std::array<int, 4> uses{};
  for (int i = 0; i < 600; ++i) {
    const Bytes chunk = samples.mixture(samples.below(std::size_t{1} << (12 + i % 8)));
    ++uses.at(static_cast<std::size_t>(check(chunk, i % 3 == 0 ? samples.edited(chunk) : Bytes{})));
  }
  for (const int count : uses) EXPECT_GT(count, 5);
}

TEST_F(RoundTrip, TheLargestChunk) {
  constexpr std::size_t kSize = 16 * kMiB;
  const std::vector<float> weights = samples.weights(kSize / 2);
  const Bytes chunk = serialise(weights, Float::bf16, kSize);
  EXPECT_EQ(check(chunk, {}), Coding::planes);
  EXPECT_EQ(check(chunk, serialise(samples.nudged(weights, 0.01F), Float::bf16, kSize)), Coding::difference);
  EXPECT_EQ(check(samples.text(kSize), {}), Coding::zstd);
}

TEST_F(RoundTrip, DamageIsRefusedOrStaysInsideTheChunk) {
  constexpr std::size_t kGuard = 64;
  int refused = 0;
  for (int i = 0; i < 3000; ++i) {
    const Bytes chunk = samples.mixture(512 + samples.below(3000));
    const Bytes base = i % 2 == 0 ? samples.edited(chunk) : Bytes{};
    const Encoded encoded = encoder.encode(chunk, base);
    Bytes damaged(encoded.bytes.begin(), encoded.bytes.end());
    damaged[samples.below(1 + samples.below(damaged.size()))] ^= static_cast<std::uint8_t>(1 << samples.below(8));
    Bytes room(chunk.size() + 2 * kGuard, 0xaa);
    refused += decoder.decode({encoded.coding, damaged}, base, {&room[kGuard], chunk.size()}) ? 0 : 1;
    room.erase(room.begin() + kGuard, room.end() - kGuard);
    ASSERT_EQ(room, Bytes(2 * kGuard, 0xaa));
    check(chunk, base);
  }
  EXPECT_GT(refused, 100);
}

/// Number `index` after its transform, worked out the slow way.
std::uint64_t transformed(const Numbers& numbers, const std::uint8_t* bytes, std::size_t index) {
  const auto number = [&](const std::uint8_t* from) {
    std::uint64_t value = 0;
    for (std::size_t i = numbers.width; i-- > 0;) value = value * 256 + from[index * numbers.width + i];
    return value;
  };
  const std::uint64_t range = std::uint64_t{1} << (8 * numbers.width);
  const std::uint64_t value = number(bytes);
  if (numbers.transform == Transform::none) return value;
  if (numbers.transform == Transform::rotate) {
    const std::uint64_t unit = range / 65536;
    return (value / unit * 2 % 65536 + value / unit / 32768) * unit + value % unit;
  }
  const std::uint64_t difference = (value + range - number(numbers.base)) % range;
  return difference < range / 2 ? 2 * difference : 2 * (range - difference) - 1;
}

void check_kernels(const Kernels& kernels, Numbers numbers, Samples& samples) {
  const std::size_t skew = samples.below(4);
  const Bytes input = samples.noise(skew + numbers.width * numbers.count);
  const Bytes base = samples.noise(input.size());
  numbers.base = base.data() + skew;
  std::array<Bytes, kMaxWidth> planes;
  planes.fill(Bytes(numbers.count));
  kernels.split(numbers, input.data() + skew, {planes[0].data(), planes[1].data(), planes[2].data(), planes[3].data()});
  for (std::size_t i = 0; i < numbers.count; ++i) {
    std::uint64_t value = 0;
    for (std::size_t plane = kMaxWidth; plane-- > 0;) value = value * 256 + planes[plane][i];
    ASSERT_EQ(value, transformed(numbers, input.data() + skew, i));
  }

  Bytes output(input.begin(), input.begin() + static_cast<std::ptrdiff_t>(skew));
  output.resize(input.size());
  kernels.join(numbers, {planes[0].data(), planes[1].data(), planes[2].data(), planes[3].data()}, output.data() + skew);
  ASSERT_EQ(output, input);
}

TEST(EveryKernel, AgreesWithTheSpecification) {
  Samples samples(3);
  for (const Kernels& kernels : supported_kernels()) {
    SCOPED_TRACE(kernels.name);
    for (const Transform transform : {Transform::none, Transform::rotate, Transform::subtract}) {
      for (std::size_t count = 0; count < 200; ++count) {
        check_kernels(kernels, {2, count, transform}, samples);
        check_kernels(kernels, {4, count, transform}, samples);
      }
    }
  }
}

void check_places(const Kernels& kernels, Numbers numbers, const Bounds& bounds, Samples& samples) {
  const Bytes base = samples.noise(1 + numbers.width * numbers.count);
  numbers.base = base.data() + 1;
  const PerGroup first{0, 100'000, 200'000, 300'000, 400'000, 500'000, 600'000, 700'000};
  PerGroup next = first;
  PerGroup reaching{};
  std::vector<std::uint32_t> expected;
  for (std::size_t end = numbers.width; end < base.size(); end += numbers.width) {
    const std::size_t group =
        std::upper_bound(bounds.begin(), bounds.end(), key_of(base[end], base[end - 1])) - bounds.begin();
    expected.push_back(next[group]++);
    for (std::size_t reached = 0; reached <= group; ++reached) ++reaching[reached];
  }
  PerGroup moved = first;
  std::vector<std::uint32_t> places(numbers.count);
  kernels.place(numbers, bounds, moved, places.data());
  ASSERT_EQ(places, expected);
  ASSERT_EQ(moved, next);
  ASSERT_EQ(kernels.count(numbers, bounds), reaching);
}

TEST(EveryKernel, CountsAndPlacesGroupsAsSpecified) {
  Samples samples(4);
  const std::vector<Bounds> all_bounds{
      {1, 40, 80, 127, 128, 200, 255}, {0, 256, 256, 256, 256, 256, 256}, {0, 1, 2, 3, 4, 5, 6}};
  for (const Kernels& kernels : supported_kernels()) {
    SCOPED_TRACE(kernels.name);
    for (const Bounds& bounds : all_bounds) {
      for (const std::size_t count : {0, 1, 7, 8, 9, 240, 241, 70'003}) {
        check_places(kernels, {2, count}, bounds, samples);
        check_places(kernels, {4, count}, bounds, samples);
      }
    }
  }
}

}  // namespace
}  // namespace ptx::codec
