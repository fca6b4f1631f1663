#pragma once

#include <mutex>
#include <optional>

#include "receiver/disk/aliases.hpp"
#include "receiver/inventory.hpp"

namespace ptx::receiver {

/// Decides whether something at the destination may make way for an entry. Thread-safe.
class OverwritePolicy {
 public:
  /// `ledger` is null unless this is a watch.
  OverwritePolicy(const Job& job, const Inventory& inventory, const Ledger* ledger)
      : job_(job), inventory_(inventory), ledger_(ledger) {}

  /// With --overwrite, or if an earlier round or run of this watch put it there and nobody has edited it since.
  [[nodiscard]] bool may_replace(EntryIndex entry) const;
  /// Whether the disk answers to the entry's path with a file that is spelt otherwise, as one that folds case or
  /// accents does. Such a file is never changed.
  [[nodiscard]] bool is_alias(EntryIndex entry);

 private:
  [[nodiscard]] Hash mark_of_existing(EntryIndex entry) const;

  const Job& job_;
  const Inventory& inventory_;
  const Ledger* ledger_;
  std::mutex mutex_;
  std::optional<Aliases> aliases_;
};

}  // namespace ptx::receiver
