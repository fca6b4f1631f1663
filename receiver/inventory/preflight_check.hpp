#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "receiver/inventory/inventory.hpp"

namespace ptx::receiver {

/// Finds out, before a file is fetched, whether the destination could take it. It looks at each folder once.
/// Thread-safe.
class PreflightCheck {
 public:
  /// Judges at once the entries that are sure to be written: it settles those with an obstacle, and reserves space for
  /// the rest. Does nothing unless the destination is claimed.
  PreflightCheck(const Job& job, Outcomes& outcomes, const Inventory& inventory);

  /// Why a finished file could not be given the entry's name, if that is clear already.
  [[nodiscard]] std::optional<Problem> obstacle(EntryIndex entry);
  /// Throws ErrorKind::storage unless the entry fits beside those reserved before it. Each entry counts once.
  void reserve(EntryIndex entry);

 private:
  struct Folder {
    bool exists = false;
    int refusal = 0;  ///< An errno. A folder that is yet to be made has that of its parent.
  };

  [[nodiscard]] bool is_sure_to_be_written(EntryIndex entry) const;
  Folder look_at(std::string_view path);
  void count(EntryIndex entry);
  void check_space() const;

  const Job& job_;
  const Inventory& inventory_;
  std::mutex mutex_;
  std::unordered_map<std::string_view, Folder> folders_;
  /// Folders that are listed as read-only, which make_folder() opens up for the transfer.
  std::unordered_set<std::string_view> opened_up_;
  std::vector<bool> counted_;
  std::optional<std::uint64_t> free_at_start_;
  std::uint64_t growth_ = 0;
  std::uint64_t largest_replaced_ = 0;
};

}  // namespace ptx::receiver
