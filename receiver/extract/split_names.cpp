#include "receiver/extract/split_names.hpp"

#include <algorithm>
#include <array>

namespace ptx::receiver {
namespace {

constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz";
constexpr std::string_view kDigits = "0123456789";
constexpr std::array<std::string_view, 3> kAlphabets{kLetters, kDigits, "0123456789abcdef"};
constexpr std::size_t kWidestCounter = 8;

bool is_written_in(std::string_view text, std::string_view alphabet) {
  return !text.empty() && text.find_first_not_of(alphabet) == std::string_view::npos;
}

/// How many of the last characters of `text` could be a counter.
std::size_t counter_width(std::string_view text, std::string_view alphabet) {
  return std::min(text.size() - (text.find_last_not_of(alphabet) + 1), kWidestCounter);
}

/// What may follow a counter: nothing, the "of3" of "part1of3", or the endings of `split --additional-suffix`.
std::vector<std::string_view> suffixes_of(std::string_view name) {
  std::vector<std::string_view> suffixes{""};
  const std::size_t of = name.rfind("of");
  if (of != std::string_view::npos && is_written_in(name.substr(of + 2), kDigits)) suffixes.push_back(name.substr(of));
  for (std::size_t dot = name.rfind('.'); dot != std::string_view::npos && dot != 0 && suffixes.size() < 4;
       dot = name.rfind('.', dot - 1)) {
    suffixes.push_back(name.substr(dot));
  }
  return suffixes;
}

/// "az" becomes "ba", and "9" becomes "10".
std::string incremented(std::string counter, std::string_view alphabet) {
  for (auto place = counter.rbegin(); place != counter.rend(); ++place) {
    *place = alphabet[(alphabet.find(*place) + 1) % alphabet.size()];
    if (*place != alphabet.front()) return counter;
  }
  return alphabet[1] + counter;
}

/// Where a count that has reached `counter` may have begun.
std::vector<std::string> first_counters(std::string_view counter, std::string_view alphabet) {
  std::vector<std::string> firsts{std::string(counter.size(), alphabet.front())};
  if (alphabet != kLetters) firsts.push_back(incremented(firsts.front(), alphabet));
  if (counter.size() > 2 && counter.front() == alphabet.back()) firsts.emplace_back(2, alphabet.front());
  if (alphabet == kDigits && counter.size() > 1 && counter.front() != '0') firsts.insert(firsts.end(), {"0", "1"});
  return firsts;
}

PartSeries count_on(PartName part, std::string_view alphabet, const FolderNames& names) {
  PartSeries series;
  while (names.contains(part.text())) {
    series.parts.push_back(part.text());
    part.counter = incremented(part.counter, alphabet);
    // GNU's split never runs out of names: it goes from "yz" to "zaaa", and from "89" to "9000".
    const PartName widened{part.prefix, part.counter + alphabet.front() + alphabet.front(), part.suffix};
    if (part.counter.find(alphabet.back()) != std::string::npos && !names.contains(part.text()) &&
        names.contains(widened.text()))
      part = widened;
  }
  series.next = part.text();
  for (auto name = names.lower_bound(part.prefix); name != names.end() && name->starts_with(part.prefix); ++name) {
    const std::string_view rest = std::string_view(*name).substr(part.prefix.size());
    const std::string_view counter = rest.substr(0, part.counter.size());
    if (is_written_in(counter, alphabet) && counter.size() == part.counter.size() && counter > part.counter &&
        rest.substr(counter.size()) == part.suffix)
      series.later.push_back(*name);
  }
  return series;
}

std::string_view without_separators(std::string_view text) { return text.substr(0, text.find_last_not_of("._- ") + 1); }

NameKind kind_of_prefix(std::string_view prefix) {
  prefix = without_separators(prefix);
  for (const std::string_view word : {"part", "split", "chunk"}) {
    if (prefix.ends_with(word)) prefix = without_separators(prefix.substr(0, prefix.size() - word.size()));
  }
  return kind_of_name(prefix);
}

}  // namespace

NameKind PartName::kind() const {
  const NameKind by_suffix = kind_of_name("part" + suffix);
  return by_suffix == NameKind::says_nothing ? kind_of_prefix(prefix) : by_suffix;
}

bool PartName::is_evident() const {
  if (kind_of_name("part" + suffix) != NameKind::says_nothing) return false;
  const bool stands_apart = without_separators(prefix) != prefix || prefix == "x" || prefix.ends_with("part");
  return kind() == NameKind::archive || (counter.size() >= 2 && stands_apart);
}

std::optional<PartName> find_first_part(std::string_view name, const FolderNames& names) {
  for (const std::string_view suffix : suffixes_of(name)) {
    const std::string_view stem = name.substr(0, name.size() - suffix.size());
    for (const std::string_view alphabet : kAlphabets) {
      for (std::size_t width = counter_width(stem, alphabet); width > 0; --width) {
        const std::size_t start = stem.size() - width;
        for (std::string& counter : first_counters(stem.substr(start), alphabet)) {
          PartName first{std::string(stem.substr(0, start)), std::move(counter), std::string(suffix)};
          if (names.contains(first.text())) return first;
        }
      }
    }
  }
  return std::nullopt;
}

PartSeries list_parts(const PartName& first, const FolderNames& names) {
  PartSeries longest;
  for (const std::string_view alphabet : kAlphabets) {
    if (!is_written_in(first.counter, alphabet)) continue;
    PartSeries series = count_on(first, alphabet, names);
    if (series.parts.size() > longest.parts.size()) longest = std::move(series);
  }
  return longest;
}

std::optional<PartName> find_missing_first_part(std::string_view name, const FolderNames& names) {
  for (const std::string_view alphabet : {kLetters, kDigits}) {
    for (std::size_t width = counter_width(name, alphabet); width >= 2; --width) {
      const std::size_t start = name.size() - width;
      PartName first{std::string(name.substr(0, start)), std::string(width, alphabet.front()), ""};
      const std::string counter(name.substr(start));
      if (!counter.starts_with(first.counter.substr(1)) || !first.is_evident() || names.contains(first.text()))
        continue;
      // All sorts of files are numbered, but few are lettered.
      const bool is_followed = alphabet == kLetters && names.contains(first.prefix + incremented(counter, alphabet));
      if (first.kind() == NameKind::archive || (first.kind() == NameKind::says_nothing && is_followed)) return first;
    }
  }
  return std::nullopt;
}

std::optional<std::size_t> find_short_part(std::span<const std::uint64_t> sizes) {
  if (sizes.size() < 2) return std::nullopt;
  const std::span<const std::uint64_t> full = sizes.first(sizes.size() - 1);
  // `split -n` gives the odd bytes to the last part, or else one to each of the first.
  const std::uint64_t usual = std::max(*std::max_element(full.begin(), full.end()),
                                       sizes.back() - std::min<std::uint64_t>(sizes.back(), full.size()));
  for (std::size_t i = 0; i < full.size(); ++i) {
    const bool spreads_odd_bytes = i != 0 && sizes[i] + 1 == usual && sizes[i + 1] == sizes[i];
    if (sizes[i] < usual && !spreads_odd_bytes) return i;
  }
  return std::nullopt;
}

}  // namespace ptx::receiver
