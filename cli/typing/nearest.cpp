#include <algorithm>
#include <numeric>
#include <utility>

#include "cli/typing/typing.hpp"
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

std::string nearest(std::string_view word, const Words& choices) {
  constexpr std::size_t kShortest = 3;
  const std::string typed = ascii_lower(word);
  std::size_t fewest = std::min<std::size_t>(typed.size() / kShortest, 2) + 1;
  std::string best;
  Words started;
  for (const std::string& choice : choices) {
    if (typed.size() >= kShortest && choice.starts_with(typed)) started.push_back(choice);
    if (const std::size_t slips = slips_between(typed, choice); slips < fewest) {
      fewest = slips;
      best = choice;
    }
  }
  return started.size() == 1 ? started.front() : best;
}

}  // namespace ptx::cli
