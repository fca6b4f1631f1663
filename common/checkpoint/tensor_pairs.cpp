#include "common/checkpoint/tensor_pairs.hpp"

#include <algorithm>
#include <optional>
#include <tuple>

namespace ptx::checkpoint {
namespace {

/// Only so many of a name's last parts count.
constexpr std::size_t kMostParts = 12;
/// A zip's header between two tensors is no longer than this.
constexpr std::uint64_t kLongestGap = 512;

/// The last `parts` of a dotted name, if it has that many.
std::optional<std::string_view> ending_of(std::string_view name, std::size_t parts) {
  if (parts == 0) return std::string_view();
  for (std::size_t start = name.size(); start > 0; --start) {
    if (name[start - 1] == '.' && --parts == 0) return name.substr(start);
  }
  return parts == 1 && !name.empty() ? std::optional(name) : std::nullopt;
}

struct Candidate {
  std::string_view ending;
  const Tensor* tensor = nullptr;
  std::size_t base = 0;
  std::size_t times_taken = 0;  ///< Kept by the first of those that have one ending and size, for them all.
};

/// The tensors of the bases, by the last few parts of their names.
class Choices {
 public:
  Choices(std::span<const Tensors* const> bases, std::size_t parts) {
    for (std::size_t base = 0; base < bases.size(); ++base) {
      for (const Tensor& tensor : *bases[base]) {
        if (const auto ending = ending_of(tensor.name, parts)) all_.push_back({*ending, &tensor, base});
      }
    }
    std::stable_sort(all_.begin(), all_.end(), by_ending_and_size);
  }

  /// The next in turn that has this ending and size, or else the only one with this ending, if its size is near.
  const Candidate* take(std::string_view ending, const Tensor& tensor) {
    const Candidate wanted{ending, &tensor};
    const auto [first, last] = std::equal_range(all_.begin(), all_.end(), wanted, by_ending_and_size);
    if (first != last) return &first[static_cast<std::ptrdiff_t>(first->times_taken++) % (last - first)];
    const auto [named, end] = std::equal_range(all_.begin(), all_.end(), wanted, by_ending);
    if (ending.empty() || end - named != 1) return nullptr;
    const auto [smaller, larger] = std::minmax(tensor.size, named->tensor->size);
    return larger - smaller <= smaller / 4 ? &*named : nullptr;
  }

 private:
  static bool by_ending(const Candidate& a, const Candidate& b) { return a.ending < b.ending; }
  static bool by_ending_and_size(const Candidate& a, const Candidate& b) {
    return std::tie(a.ending, a.tensor->size) < std::tie(b.ending, b.tensor->size);
  }

  std::vector<Candidate> all_;
};

bool continues(const Pairing& first, const Pairing& second) {
  const std::uint64_t distance = second.offset - first.offset;
  // A gap of another length would shift the numbers that follow it out of step with those before.
  return first.base == second.base && first.base_offset + distance == second.base_offset &&
         distance - first.size <= kLongestGap && (distance - first.size) % 4 == 0;
}

}  // namespace

std::vector<Pairing> pair_tensors(const Tensors& tensors, std::span<const Tensors* const> bases) {
  std::vector<Pairing> found(tensors.size());
  for (std::size_t parts = kMostParts + 1; parts-- > 0;) {
    std::optional<Choices> candidates;
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const std::optional<std::string_view> ending = ending_of(tensors[i].name, parts);
      if (found[i].size != 0 || !ending) continue;
      if (!candidates) candidates.emplace(bases, parts);
      if (const Candidate* other = candidates->take(*ending, tensors[i])) {
        found[i] = {tensors[i].offset, std::min(tensors[i].size, other->tensor->size), other->base,
                    other->tensor->offset};
      }
    }
  }

  std::vector<Pairing> joined;
  for (const Pairing& pairing : found) {
    if (pairing.size == 0) continue;
    if (!joined.empty() && continues(joined.back(), pairing)) {
      joined.back().size = pairing.offset + pairing.size - joined.back().offset;
    } else {
      joined.push_back(pairing);
    }
  }
  return joined;
}

}  // namespace ptx::checkpoint
