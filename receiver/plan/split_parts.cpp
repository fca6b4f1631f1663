#include "receiver/plan/split_parts.hpp"

#include <algorithm>
#include <map>

namespace ptx::receiver {
namespace {

struct Suffix {
  std::string_view stem;
  /// How many parts may come before this one. Numbers count from 0 for `split`, and from 1 for other tools.
  std::vector<std::uint64_t> parts_before;
};

/// Up to six digits, or two letters.
Suffix suffix_of(std::string_view path) {
  const std::size_t digits = std::min<std::size_t>(path.size() - (path.find_last_not_of("0123456789") + 1), 6);
  if (digits != 0) {
    std::uint64_t number = 0;
    for (const char digit : path.substr(path.size() - digits)) number = number * 10 + (digit - '0');
    return {path.substr(0, path.size() - digits), {number, std::max<std::uint64_t>(number, 1) - 1}};
  }
  const auto is_letter = [](char c) { return c >= 'a' && c <= 'z'; };
  if (path.size() < 2 || !std::all_of(path.end() - 2, path.end(), is_letter)) return {path};
  const int number = (path[path.size() - 2] - 'a') * 26 + (path.back() - 'a');
  return {path.substr(0, path.size() - 2), {static_cast<std::uint64_t>(number)}};
}

}  // namespace

std::vector<std::vector<std::uint32_t>> likely_chunk_starts(std::span<const NamedSize> files,
                                                            std::uint32_t chunk_size) {
  struct Series {
    std::size_t count = 0;
    std::uint64_t part_size = 0;
  };
  std::map<std::string_view, Series> all_series;
  for (const NamedSize& file : files) {
    Series& series = all_series[suffix_of(file.path).stem];
    series = {series.count + 1, std::max(series.part_size, file.size)};
  }

  std::vector<std::vector<std::uint32_t>> all_starts;
  for (const NamedSize& file : files) {
    std::vector<std::uint32_t>& starts = all_starts.emplace_back(1, 0);
    const Suffix suffix = suffix_of(file.path);
    const Series& series = all_series[suffix.stem];
    if (series.count < 2) continue;
    for (const std::uint64_t before : suffix.parts_before) {
      const std::uint64_t into_chunk = before * (series.part_size % chunk_size) % chunk_size;
      const auto start = static_cast<std::uint32_t>((chunk_size - into_chunk) % chunk_size);
      if (start < file.size && std::find(starts.begin(), starts.end(), start) == starts.end()) starts.push_back(start);
    }
  }
  return all_starts;
}

}  // namespace ptx::receiver
