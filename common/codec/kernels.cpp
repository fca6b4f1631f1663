// Each loop is written once, in a form that compilers vectorise, and inlined into one entry point for each instruction
// set. The baseline build is NEON on aarch64, SSE2 on x86-64 and VSX on ppc64le. Only placing numbers, which
// no compiler vectorises, is written again by hand for AVX2.
#include "common/codec/kernels.hpp"

#include <algorithm>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "common/codec/words.hpp"

namespace ptx::codec {
namespace {

template <typename Word, Transform kTransform>
[[gnu::always_inline]] inline void split_loop(std::size_t count, const std::uint8_t* __restrict from,
                                              const std::uint8_t* __restrict base, std::uint8_t* __restrict plane0,
                                              std::uint8_t* __restrict plane1, std::uint8_t* __restrict second,
                                              std::uint8_t* __restrict top) {
  for (std::size_t i = 0; i < count; ++i) {
    Word word = load<Word>(from, i);
    if constexpr (kTransform == Transform::subtract) word = zigzag(static_cast<Word>(word - load<Word>(base, i)));
    if constexpr (sizeof(Word) == 4) {
      plane0[i] = static_cast<std::uint8_t>(word);
      plane1[i] = static_cast<std::uint8_t>(word >> 8);
    }
    auto high = static_cast<std::uint16_t>(word >> (kBits<Word> - 16));
    if constexpr (kTransform == Transform::rotate) high = static_cast<std::uint16_t>((high << 1) | (high >> 15));
    second[i] = static_cast<std::uint8_t>(high);
    top[i] = static_cast<std::uint8_t>(high >> 8);
  }
}

template <typename Word, Transform kTransform>
[[gnu::always_inline]] inline void join_loop(std::size_t count, std::uint8_t* __restrict to,
                                             const std::uint8_t* __restrict base, const ConstPlanes planes) {
  for (std::size_t i = 0; i < count; ++i) {
    auto high = static_cast<std::uint16_t>(planes[sizeof(Word) - 2][i] | (planes[sizeof(Word) - 1][i] << 8));
    if constexpr (kTransform == Transform::rotate) high = static_cast<std::uint16_t>((high >> 1) | (high << 15));
    Word word = high;
    if constexpr (sizeof(Word) == 4)
      word = (word << 16) | static_cast<std::uint16_t>(planes[0][i] | (planes[1][i] << 8));
    if constexpr (kTransform == Transform::subtract) word = static_cast<Word>(unzigzag(word) + load<Word>(base, i));
    store(to, i, word);
  }
}

template <typename Word, Transform kTransform>
[[gnu::always_inline]] inline void run(const Numbers& numbers, const std::uint8_t* from, const Planes& to) {
  split_loop<Word, kTransform>(numbers.count, from, numbers.base, to[0], to[1], to[sizeof(Word) - 2],
                               to[sizeof(Word) - 1]);
}

template <typename Word, Transform kTransform>
[[gnu::always_inline]] inline void run(const Numbers& numbers, const ConstPlanes& from, std::uint8_t* to) {
  join_loop<Word, kTransform>(numbers.count, to, numbers.base, from);
}

template <typename Word, typename From, typename To>
[[gnu::always_inline]] inline void by_transform(const Numbers& numbers, const From& from, const To& to) {
  switch (numbers.transform) {
    case Transform::none:
      return run<Word, Transform::none>(numbers, from, to);
    case Transform::rotate:
      return run<Word, Transform::rotate>(numbers, from, to);
    case Transform::subtract:
      return run<Word, Transform::subtract>(numbers, from, to);
  }
}

template <typename From, typename To>
[[gnu::always_inline]] inline void by_width(const Numbers& numbers, const From& from, const To& to) {
  if (numbers.width == 2) {
    by_transform<std::uint16_t>(numbers, from, to);
  } else {
    by_transform<std::uint32_t>(numbers, from, to);
  }
}

template <typename Word>
[[gnu::always_inline]] inline Word key_at(const std::uint8_t* base, std::size_t index) {
  return static_cast<Word>((load<Word>(base, index) >> (kBits<Word> - 9)) & 0xFF);
}

template <typename Word>
[[gnu::always_inline]] inline PerGroup count_loop(const Numbers numbers, const Bounds bounds) {
  // Counters as wide as the numbers share their vector lanes, and a block is too short to overflow one.
  using Signed = std::make_signed_t<Word>;
  constexpr std::size_t kBlockSize = 16384;
  PerGroup counts{static_cast<std::uint32_t>(numbers.count)};
  for (std::size_t first = 0; first < numbers.count; first += kBlockSize) {
    std::array<Word, kMaxGroups - 1> reaching{};
    for (std::size_t i = first, end = std::min(first + kBlockSize, numbers.count); i < end; ++i) {
      const auto key = static_cast<Signed>(key_at<Word>(numbers.base, i));
      for (std::size_t j = 0; j < bounds.size(); ++j) {
        reaching[j] = static_cast<Word>(reaching[j] + (key >= static_cast<Signed>(bounds[j]) ? 1 : 0));
      }
    }
    for (std::size_t j = 0; j < bounds.size(); ++j) counts[j + 1] += reaching[j];
  }
  return counts;
}

[[gnu::always_inline]] inline PerGroup count_by_width(const Numbers& numbers, const Bounds& bounds) {
  return numbers.width == 2 ? count_loop<std::uint16_t>(numbers, bounds) : count_loop<std::uint32_t>(numbers, bounds);
}

template <typename Word>
void place_loop(const Numbers numbers, const Bounds bounds, PerGroup& next, std::uint32_t* __restrict places) {
  // Within a block, the groups' counters are the bytes of one register. Counters in memory take three times as long.
  static_assert(kMaxGroups <= sizeof(std::uint64_t));
  constexpr std::size_t kBlockSize = 240;
  std::array<std::uint8_t, kBlockSize> groups{};
  for (std::size_t first = 0; first < numbers.count; first += kBlockSize) {
    const std::size_t size = std::min(kBlockSize, numbers.count - first);
    for (std::size_t i = 0; i < size; ++i) {
      const auto key = static_cast<std::int16_t>(key_at<Word>(numbers.base, first + i));
      int group = 0;
      for (const std::uint16_t bound : bounds) group += key >= static_cast<std::int16_t>(bound) ? 1 : 0;
      groups[i] = static_cast<std::uint8_t>(group);
    }
    std::uint64_t counters = 0;
    const auto counter = [&counters](std::size_t group) { return static_cast<std::uint8_t>(counters >> (8 * group)); };
    for (std::size_t i = 0; i < size; ++i) {
      places[first + i] = next[groups[i]] + counter(groups[i]);
      counters += std::uint64_t{1} << (8 * groups[i]);
    }
    for (std::size_t group = 0; group < kMaxGroups; ++group) next[group] += counter(group);
  }
}

PerGroup count_baseline(const Numbers& numbers, const Bounds& bounds) { return count_by_width(numbers, bounds); }

void place_baseline(const Numbers& numbers, const Bounds& bounds, PerGroup& next, std::uint32_t* places) {
  (numbers.width == 2 ? place_loop<std::uint16_t> : place_loop<std::uint32_t>)(numbers, bounds, next, places);
}

void split_baseline(const Numbers& numbers, const std::uint8_t* from, const Planes& to) { by_width(numbers, from, to); }

void join_baseline(const Numbers& numbers, const ConstPlanes& from, std::uint8_t* to) { by_width(numbers, from, to); }

#ifdef __x86_64__
[[gnu::target("avx2")]] void split_avx2(const Numbers& numbers, const std::uint8_t* from, const Planes& to) {
  by_width(numbers, from, to);
}

[[gnu::target("avx2")]] void join_avx2(const Numbers& numbers, const ConstPlanes& from, std::uint8_t* to) {
  by_width(numbers, from, to);
}

[[gnu::target("avx2")]] PerGroup count_avx2(const Numbers& numbers, const Bounds& bounds) {
  return count_by_width(numbers, bounds);
}

/// Takes eight numbers at a time. Each stands for a 1 in its group's four bits of a lane, so one running sum across the
/// lanes counts all eight groups.
[[gnu::target("avx2")]] void place_avx2(const Numbers& all, const Bounds& all_bounds, PerGroup& all_next,
                                        std::uint32_t* __restrict places) {
  constexpr std::size_t kLanes = 8;
  static_assert(kMaxGroups == kLanes);
  const Numbers numbers = all;
  const Bounds bounds = all_bounds;
  const __m256i four_bits = _mm256_set1_epi32(0xF);
  const __m256i shift_of_lane = _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28);
  __m256i next = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(all_next.data()));
  std::size_t i = 0;
  for (; i + kLanes <= numbers.count; i += kLanes) {
    const std::uint8_t* base = numbers.base + i * numbers.width;
    const __m256i signed_keys =
        numbers.width == 2
            ? _mm256_srli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(base))), 7)
            : _mm256_srli_epi32(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(base)), 23);
    const __m256i keys = _mm256_and_si256(signed_keys, _mm256_set1_epi32(0xFF));
    __m256i groups = _mm256_setzero_si256();
    for (const int bound : bounds) {
      groups = _mm256_sub_epi32(groups, _mm256_cmpgt_epi32(keys, _mm256_set1_epi32(bound - 1)));
    }
    const __m256i shifts = _mm256_slli_epi32(groups, 2);
    const __m256i ones = _mm256_sllv_epi32(_mm256_set1_epi32(1), shifts);
    __m256i sums = _mm256_add_epi32(ones, _mm256_slli_si256(ones, 4));
    sums = _mm256_add_epi32(sums, _mm256_slli_si256(sums, 8));
    // Those shifts stay within each half, so the lower half's total is added to the upper.
    sums = _mm256_add_epi32(sums, _mm256_shuffle_epi32(_mm256_permute2x128_si256(sums, sums, 0x08), 0xFF));

    const __m256i earlier = _mm256_and_si256(_mm256_srlv_epi32(_mm256_sub_epi32(sums, ones), shifts), four_bits);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(places + i),
                        _mm256_add_epi32(_mm256_permutevar8x32_epi32(next, groups), earlier));
    const __m256i total = _mm256_permutevar8x32_epi32(sums, _mm256_set1_epi32(kLanes - 1));
    next = _mm256_add_epi32(next, _mm256_and_si256(_mm256_srlv_epi32(total, shift_of_lane), four_bits));
  }
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(all_next.data()), next);
  place_baseline(numbers.part(i, numbers.count - i), bounds, all_next, places + i);
}
#endif

std::vector<Kernels> detect_kernels() {
  std::vector<Kernels> kernels{{"baseline", split_baseline, join_baseline, count_baseline, place_baseline}};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) kernels.push_back({"avx2", split_avx2, join_avx2, count_avx2, place_avx2});
#endif
  return kernels;
}

}  // namespace

const std::vector<Kernels>& supported_kernels() {
  static const std::vector<Kernels> kernels = detect_kernels();
  return kernels;
}

}  // namespace ptx::codec
