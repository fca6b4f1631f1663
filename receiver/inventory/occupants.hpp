#pragma once

#include <mutex>
#include <optional>

#include "receiver/disk/aliases.hpp"
#include "receiver/inventory/inventory.hpp"

namespace ptx::receiver {

/// Finds the facts that decide_replacement() needs about what has an entry's name. Thread-safe, for one thread at a
/// time on each entry.
class Occupants {
 public:
  /// `ledger` is null unless this is a watch.
  Occupants(const Job& job, Inventory& inventory, const Ledger* ledger)
      : job_(job), inventory_(inventory), ledger_(ledger) {}

  /// Whether the occupant could make way, before anything is known of the new version.
  [[nodiscard]] bool may_replace(EntryIndex entry) {
    return decide_replacement(clash_of(entry)) != Replacement::refuse;
  }
  /// Why the occupant stays, with what can be said of it as a version of a save.
  [[nodiscard]] Problem explain_refusal(EntryIndex entry) const;
  /// The last word, given the finished file. That is null for a link.
  [[nodiscard]] Replacement decide(EntryIndex entry, const fs::File* incoming);
  /// Whether `incoming` begins with all of the occupant.
  [[nodiscard]] bool is_start_of(EntryIndex entry, const fs::File& incoming) const;
  /// Whether the disk answers to the entry's path with a file that is spelt otherwise, as one that folds case or
  /// accents does. Such a file is never changed.
  [[nodiscard]] bool is_alias(EntryIndex entry);

 private:
  Clash clash_of(EntryIndex entry);
  [[nodiscard]] Origin find_origin(EntryIndex entry) const;
  [[nodiscard]] std::optional<fs::File> open(EntryIndex entry) const;

  const Job& job_;
  Inventory& inventory_;
  const Ledger* ledger_;
  std::mutex mutex_;
  std::optional<Aliases> aliases_;
};

}  // namespace ptx::receiver
