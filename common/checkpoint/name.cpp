#include "common/checkpoint/name.hpp"

#include <algorithm>
#include <charconv>

#include "common/base/text.hpp"
#include "common/checkpoint/name_patterns.hpp"

namespace ptx::checkpoint {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz";
constexpr std::string_view kJoints = "=_-. ";

enum class Meaning : std::uint8_t {
  part_of_name,  ///< A shard, a rank, a version.
  variant,
  measurement,
  word_end,  ///< `resnet50`
  bare,
  label,  ///< After `epoch`, `ckpt` or `checkpoint`.
  step,
};

struct Number {
  std::size_t begin = 0;
  std::size_t end = 0;
  std::uint64_t value = 0;
  Meaning meaning = Meaning::part_of_name;
};

bool starts_with_any(std::string_view text, std::string_view set) { return text.find_first_of(set) == 0; }

/// An extension starts with a letter, so `weights.11` has none.
std::string_view without_extension(std::string_view name) {
  const std::size_t dot = name.rfind('.');
  return dot != std::string_view::npos && starts_with_any(name.substr(dot + 1), kLetters) ? name.substr(0, dot) : name;
}

/// The length of the `.35` that starts `text`, or 0. In `10.0.35` only the last two make a decimal.
std::size_t fraction_size(std::string_view text) {
  const auto size_of = [](std::string_view rest) -> std::size_t {
    if (!rest.starts_with('.') || !starts_with_any(rest.substr(1), kDigits)) return 0;
    return std::min(rest.find_first_not_of(kDigits, 1), rest.size());
  };
  const std::size_t size = size_of(text);
  return size_of(text.substr(size)) == 0 ? size : 0;
}

const NamePatterns& step_words() {
  static const NamePatterns words = "*step iter iteration";
  return words;
}

const NamePatterns& other_labels() {
  static const NamePatterns words = "*epoch ckpt checkpoint";
  return words;
}

Meaning meaning_between(std::string_view before, std::string_view after, bool is_decimal, bool follows_counter) {
  static const NamePatterns pieces = "rank shard part of";
  static const NamePatterns variants = "fold seed lr wd";
  static const NamePatterns metrics = "*loss acc accuracy";
  const std::string_view joined = before.substr(0, before.find_last_not_of(kJoints) + 1);
  const std::string_view word = joined.substr(joined.find_last_not_of(kLetters) + 1);
  if (variants.match(word)) return Meaning::variant;
  if (metrics.match(word)) return Meaning::measurement;
  if (is_decimal) return follows_counter ? Meaning::measurement : Meaning::part_of_name;
  if (pieces.match(word) || after.starts_with("-of-") || starts_with_any(after, kLetters)) return Meaning::part_of_name;
  if (step_words().match(word)) return Meaning::step;
  if (other_labels().match(word)) return Meaning::label;
  return !word.empty() && joined == before ? Meaning::word_end : Meaning::bare;
}

std::vector<Number> numbers_in(std::string_view stem) {
  std::vector<Number> numbers;
  bool follows_counter = false;
  for (std::size_t begin = stem.find_first_of(kDigits); begin != std::string_view::npos;) {
    Number number{.begin = begin};
    const auto [stop, error] = std::from_chars(stem.data() + begin, stem.data() + stem.size(), number.value);
    const auto digits_end = static_cast<std::size_t>(stop - stem.data());
    number.end = digits_end + fraction_size(stem.substr(digits_end));
    if (error == std::errc()) {
      number.meaning =
          meaning_between(stem.substr(0, begin), stem.substr(number.end), number.end != digits_end, follows_counter);
    }
    // The label of `ckpt_0_500` may be for either number.
    if (number.meaning == Meaning::bare && !numbers.empty() && numbers.back().end + 1 == begin)
      numbers.back().meaning = std::min(numbers.back().meaning, Meaning::bare);
    follows_counter = follows_counter || number.meaning >= Meaning::bare;
    numbers.push_back(number);
    begin = stem.find_first_of(kDigits, number.end);
  }
  return numbers;
}

/// A dash may be a joint, but then it is one in every name of the series, which leaves the extremes as they are.
double value_in(std::string_view stem, const Number& number) {
  auto value = static_cast<double>(number.value);
  double unit = 1;
  const std::size_t point = std::min(stem.find('.', number.begin), number.end);
  for (std::size_t at = point + 1; at < number.end; ++at) {
    unit /= 10;
    value += (stem[at] - '0') * unit;
  }
  return stem.substr(0, number.begin).ends_with('-') ? -value : value;
}

template <typename Test>
bool any_word(std::string_view lower, Test test) {
  for (std::size_t begin = lower.find_first_of(kLetters); begin != std::string_view::npos;) {
    const std::size_t end = lower.find_first_not_of(kLetters, begin);
    if (test(lower.substr(begin, end - begin))) return true;
    begin = lower.find_first_of(kLetters, end);
  }
  return false;
}

}  // namespace

Name parse_name(std::string_view name, bool is_folder, bool is_declared) {
  const std::string lower = ascii_lower(name);
  const std::string_view stem = is_folder ? lower : without_extension(lower);
  const std::vector<Number> numbers = numbers_in(stem);
  const Meaning weakest = is_declared ? Meaning::word_end : Meaning::bare;
  Meaning strongest = weakest;
  for (const Number& number : numbers) strongest = std::max(strongest, number.meaning);

  // The numbers of `last_0.pt` and `last_1.pt` tell the parts of one save apart.
  if (has_word(name, "last latest")) strongest = std::max(strongest, Meaning::label);

  Name parsed;
  std::size_t copied = 0;
  for (const Number& number : numbers) {
    const bool counts = number.meaning >= (strongest >= Meaning::label ? Meaning::label : weakest);
    if (counts) parsed.counters.push_back(number.value);
    if (number.meaning == strongest) parsed.step = number.value;
    if (number.meaning == Meaning::variant)
      parsed.variant += cat(stem.substr(number.begin, number.end - number.begin), ' ');
    if (number.meaning == Meaning::measurement && !parsed.measurement) parsed.measurement = value_in(stem, number);
    if (!counts && number.meaning != Meaning::measurement) continue;
    parsed.shape += cat(name.substr(copied, number.begin - copied), counts ? '#' : '*');
    copied = number.end;
  }
  parsed.shape += name.substr(copied);
  parsed.is_labelled = strongest >= Meaning::label && !parsed.counters.empty();
  parsed.has_other_words = any_word(without_extension(lower), [](std::string_view word) {
    return word != "global" && !step_words().match(word) && !other_labels().match(word);
  });
  return parsed;
}

std::uint64_t count_shards(std::string_view name) {
  constexpr std::string_view kOf = "-of-";
  std::uint64_t count = 1;
  if (const std::size_t at = name.rfind(kOf); at != std::string_view::npos)
    std::from_chars(name.data() + at + kOf.size(), name.data() + name.size(), count);
  return count;
}

bool has_word(std::string_view name, std::string_view words) {
  return any_word(ascii_lower(name), [&](std::string_view word) {
    return any_word(words, [&](std::string_view wanted) { return word == wanted; });
  });
}

}  // namespace ptx::checkpoint
