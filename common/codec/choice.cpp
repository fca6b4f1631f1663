#include "common/codec/choice.hpp"

#include <algorithm>
#include <bit>

#include "common/codec/estimate.hpp"

namespace ptx::codec {
namespace {

constexpr std::size_t kSmallestForPlanes = 512;  // below it, the planes' headers eat the gain
constexpr std::size_t kStretchSize = Sample::kMaxSize / Sample::kStretches;

// What planes gain over the bytes as they lie, in bits a byte.
constexpr double kWorthSplitting = 0.1;
constexpr double kClearlyNumbers = 0.4;  // not text, so zstd on the whole chunk needs no try

constexpr double kConstantBits = 0.2;  // a byte that costs less hardly varies

constexpr double kScatteredKeyBits = 4.5;
constexpr std::size_t kSmallestGroupShare = 64;  // one number in this many
constexpr double kGroupOverheadBits = 8 * 120;   // the lengths, frame headers and Huffman tables of its pieces

/// A sample, split as its chunk would be.
class Trial {
 public:
  Trial(const WordForm& form, const Sample& chunk, const Sample* base = nullptr)
      : numbers_{form.width, chunk.bytes().size() / form.width, form.transform,
                 base != nullptr ? base->bytes().data() + form.offset : nullptr} {
    Planes planes{};
    for (std::size_t i = 0; i < form.width; ++i) planes[i] = &bytes_[i * numbers_.count];
    best_kernels().split(numbers_, chunk.bytes().data() + form.offset, planes);
  }

  std::size_t width() const { return numbers_.width; }
  std::size_t count() const { return numbers_.count; }

  double plane_bits(std::size_t plane) const { return estimate({&bytes_[plane * count()], count()}).bits; }

  /// For each byte of the chunk.
  double bits() const {
    double sum = 0;
    for (std::size_t plane = 0; plane < numbers_.width; ++plane) sum += plane_bits(plane);
    return sum / static_cast<double>(numbers_.width);
  }

  std::uint8_t base_key(std::size_t index) const {
    const std::uint8_t* end = numbers_.base + (index + 1) * numbers_.width;
    return key_of(end[-1], end[-2]);
  }

  /// How many bits the transformed number has, from 0 to 32.
  std::size_t magnitude(std::size_t index) const {
    std::uint32_t number = 0;
    for (std::size_t plane = numbers_.width; plane-- > 0;) number = (number << 8) | bytes_[plane * count() + index];
    return 32 - std::countl_zero(number);
  }

 private:
  Numbers numbers_;
  std::array<std::uint8_t, Sample::kMaxSize> bytes_{};
};

struct Candidate {
  WordForm form;
  double bits = 0;  ///< for each byte of the chunk
};

Candidate better(const Candidate& first, const Candidate& second) { return second.bits < first.bits ? second : first; }

/// A number ends with its sign and exponent, which are far cheaper than the mantissa byte before them. So the steepest
/// drop in cost gives the offset, and a like drop two bytes on means that numbers are two bytes wide.
WordForm guess_width_and_offset(const Sample& sample) {
  const Trial trial({}, sample);
  std::array<double, kMaxWidth> bits{};
  for (std::size_t i = 0; i < kMaxWidth; ++i) bits[i] = trial.plane_bits(i);
  const auto drop = [&](std::size_t i) { return bits[(i + kMaxWidth - 1) % kMaxWidth] - bits[i % kMaxWidth]; };
  // The zeros that widen a bf16 or fp16 to an fp32 start with a drop too, but they begin a number.
  const auto score = [&](std::size_t i) { return bits[i] < kConstantBits ? 0 : drop(i); };
  std::size_t top = 0;
  for (std::size_t i = 1; i < kMaxWidth; ++i) {
    if (score(i) > score(top)) top = i;
  }
  const std::size_t width = score((top + 2) % kMaxWidth) > score(top) / 2 ? 2 : 4;
  return {.width = width, .offset = (top + 1) % width};
}

Candidate best_without_base(const Sample& sample) {
  const WordForm plain = guess_width_and_offset(sample);
  const WordForm rotated{plain.width, plain.offset, Transform::rotate};
  return better({plain, Trial(plain, sample).bits()}, {rotated, Trial(rotated, sample).bits()});
}

/// One group for each octave, from the largest numbers down. Rare octaves share a group, and so do all that remain.
Groups choose_groups(const Trial& trial) {
  Histogram keys{};
  for (std::size_t i = 0; i < trial.count(); ++i) ++keys[trial.base_key(i)];
  const std::size_t smallest = trial.count() / kSmallestGroupShare;
  // An octave is one key of an fp32 or bf16, and eight of an fp16, whose keys are therefore more scattered.
  const std::size_t step = trial.width() == 2 && entropy(keys) > kScatteredKeyBits ? 8 : 1;

  Groups groups;
  std::size_t gathered = 0;
  std::size_t left = trial.count();
  for (std::size_t key = keys.size() - 1; key > 0 && groups.count < kMaxGroups; --key) {
    gathered += keys[key];
    left -= keys[key];
    if (key % step == 0 && gathered > smallest && left > smallest) {
      groups.bounds[groups.count++ - 1] = static_cast<std::uint8_t>(key);
      gathered = 0;
    }
  }
  std::reverse(groups.bounds.data(), groups.bounds.data() + groups.count - 1);
  return groups;
}

/// How much a number's group tells about the size of its difference, in bits a number.
double gain_from(const Groups& groups, const Trial& trial) {
  using Magnitudes = std::array<std::uint16_t, 33>;
  Magnitudes overall{};
  std::array<Magnitudes, kMaxGroups> in_group{};
  std::array<double, kMaxGroups> sizes{};
  const auto by_key = groups.by_key();
  for (std::size_t i = 0; i < trial.count(); ++i) {
    const std::size_t group = by_key[trial.base_key(i)];
    const std::size_t magnitude = trial.magnitude(i);
    ++overall[magnitude];
    ++in_group[group][magnitude];
    ++sizes[group];
  }
  double remaining = 0;
  for (std::size_t group = 0; group < groups.count; ++group) remaining += sizes[group] * entropy(in_group[group]);
  return entropy(overall) - remaining / static_cast<double>(trial.count());
}

Candidate best_difference(WordForm form, const Sample& sample, ByteView base) {
  const Sample base_sample(base, kStretchSize);
  form.transform = Transform::subtract;
  const Trial trial(form, sample, &base_sample);
  const Candidate ungrouped{form, trial.bits()};

  form.groups = choose_groups(trial);
  const double gain = gain_from(form.groups, trial) / static_cast<double>(form.width);
  const double overhead =
      kGroupOverheadBits * static_cast<double>(form.groups.count) / static_cast<double>(base.size());
  return better(ungrouped, {form, ungrouped.bits - gain + overhead});
}

}  // namespace

Methods choose_coding(ByteView chunk, ByteView base) {
  if (chunk.size() < kSmallestForPlanes) return {.zstd = true};
  const Sample sample(chunk, kStretchSize);
  const Estimate whole = estimate(sample.bytes());
  Candidate best = best_without_base(sample);
  const bool like_text = whole.huffman_bits && best.bits > whole.bits - kClearlyNumbers;
  if (!base.empty()) best = better(best, best_difference(best.form, sample, base));

  Methods plan{.zstd = like_text || whole.has_runs || has_repeats(chunk, sample.bytes())};
  if (best.bits < whole.bits - kWorthSplitting) plan.planes = best.form;
  return plan;
}

}  // namespace ptx::codec
