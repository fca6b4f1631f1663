#include "common/checkpoint/step.hpp"

#include <charconv>

#include "common/base/text.hpp"
#include "common/checkpoint/name_patterns.hpp"

namespace ptx::checkpoint {
namespace {

constexpr std::string_view kDigits = "0123456789";

/// From the least to the most telling.
enum class Meaning { other_count, unknown, epoch, step };

/// The word that `text` ends with, apart from what joins it to a number.
std::string last_word(std::string_view text) {
  const std::string joined = ascii_lower(text.substr(0, text.find_last_not_of("=_- ") + 1));
  return joined.substr(joined.find_last_not_of("abcdefghijklmnopqrstuvwxyz") + 1);
}

Meaning meaning_between(std::string_view before, std::string_view after) {
  static const NamePatterns steps = "*step *iter *iteration";
  static const NamePatterns epochs = "*epoch";
  static const NamePatterns others = "rank shard part data of seed fold v h loss acc fp bf";
  static const NamePatterns whole_parts = "*#.";
  const std::string word = last_word(before);
  if (steps.match(word)) return Meaning::step;
  if (epochs.match(word)) return Meaning::epoch;
  const bool is_fraction = whole_parts.match(before) || (after.starts_with('.') && after.find_first_of(kDigits) == 1);
  return is_fraction || others.match(word) ? Meaning::other_count : Meaning::unknown;
}

}  // namespace

std::optional<std::uint64_t> step_in(std::string_view name) {
  std::optional<std::uint64_t> step;
  Meaning best = Meaning::other_count;
  for (std::size_t start = name.find_first_of(kDigits); start != std::string_view::npos;) {
    std::uint64_t number = 0;
    const auto [stop, error] = std::from_chars(name.data() + start, name.data() + name.size(), number);
    const auto end = static_cast<std::size_t>(stop - name.data());
    const Meaning meaning = meaning_between(name.substr(0, start), name.substr(end));
    if (error == std::errc() && meaning >= best) {
      best = meaning;
      step = number;
    }
    start = name.find_first_of(kDigits, end);
  }
  return step;
}

}  // namespace ptx::checkpoint
