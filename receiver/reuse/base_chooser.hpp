#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "receiver/inventory/inventory.hpp"
#include "receiver/plan/listed_bases.hpp"

namespace ptx::receiver {

/// Guesses, from names and sizes, which other files resemble each pending one. A wrong guess costs only local reads,
/// because whatever comes of one is checked against the source's hash.
class BaseChooser {
 public:
  BaseChooser(const Job& job, const Outcomes& outcomes, const Inventory& inventory);

  /// Local files that may have the same chunks at the same offsets: frozen layers, or a whole or unfinished copy under
  /// another name.
  [[nodiscard]] std::span<const std::string> similar_to(EntryIndex entry) const;
  /// Whether any of those, or of --base, is worth a look.
  [[nodiscard]] bool has_similar(EntryIndex entry) const { return has_index_ || similar_.contains(entry); }
  /// A listed file that is here, or comes earlier, and that the entry may be a small change of.
  [[nodiscard]] std::optional<EntryIndex> base_of(EntryIndex entry) const;
  /// Adds the further bases of each entry, where its model is cut into shards at other places. Stops at `most`.
  void add_shards(std::vector<Basis>& bases, std::size_t most) const;

 private:
  std::unordered_map<EntryIndex, std::vector<std::string>> similar_;
  ListedBases bases_;
  bool has_index_;
};

}  // namespace ptx::receiver
