#include "cli/typing/nearest.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "common/base/text.hpp"

namespace ptx::cli {
namespace {

/// How many letters must be added, dropped, changed or swapped with their neighbour.
std::size_t slips_between(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> last = row;
  for (std::size_t i = 1; i <= a.size(); ++i) {
    const std::vector<std::size_t> before_last = std::exchange(last, row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) row[j] = std::min(row[j], before_last[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> nearest(std::string_view word, const Words& choices) {
  constexpr std::size_t kShortest = 3;
  const std::string typed = ascii_lower(word);
  std::size_t fewest = std::min<std::size_t>(typed.size() / kShortest, 2) + 1;
  std::optional<std::string> best;
  Words started;
  for (const std::string& choice : choices) {
    const std::string lower = ascii_lower(choice);
    if (typed.size() >= kShortest && lower.starts_with(typed)) started.push_back(choice);
    if (const std::size_t slips = slips_between(typed, lower); slips < fewest) {
      fewest = slips;
      best = choice;
    }
  }
  return started.size() == 1 ? started.front() : best;
}

std::string_view unwrapped(std::string_view word) {
  static constexpr auto kMarks =
      std::to_array<std::string_view>({" ", "\t", "\r", "\n", "'", "\"", "`", "<", ">", "\u00A0", "\u200B", "\uFEFF",
                                       "\u2018", "\u2019", "\u201C", "\u201D"});
  for (std::size_t before = 0; std::exchange(before, word.size()) != word.size();) {
    for (const std::string_view mark : kMarks) {
      if (word.starts_with(mark)) word.remove_prefix(mark.size());
      if (word.ends_with(mark)) word.remove_suffix(mark.size());
    }
  }
  return word;
}

}  // namespace ptx::cli
