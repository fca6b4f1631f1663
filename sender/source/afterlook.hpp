#pragma once

#include <map>
#include <string>

#include "sender/source/snapshot_source.hpp"

namespace ptx::sender {

/// A writer that pauses leaves a file, or a checkpoint's folder, that looks finished. So whatever was being written
/// around the time of its listing gets a second look once it has arrived. One thread at a time.
class Afterlook {
 public:
  explicit Afterlook(std::vector<Root> roots) : roots_(std::move(roots)) {}

  /// Whether some of what `receipt` holds was listed right after a write, and has been written to since. True at most
  /// three times, so that a transfer ends.
  bool finds_unfinished(const Snapshot& snapshot, const Receipt& receipt, const Stop& stop);

  /// Whether the entry arrived finished, so that later changes to it are another transfer's business.
  [[nodiscard]] bool is_settled(EntryIndex entry) const { return contains(settled_, entry); }
  /// Whether the file was unfinished every time, so that no version of it can be trusted.
  [[nodiscard]] bool is_restless(const std::string& path) const;
  /// Whether a new entry is part of the save that was under way in its folder, and not of a later one.
  [[nodiscard]] bool completes_a_save(const Entry& entry) const;

 private:
  bool look_at_file(const Snapshot& snapshot, EntryIndex index);
  [[nodiscard]] bool has_new_names(const Entry& folder) const;
  void note_save(std::string_view folder, std::int64_t at_ns);

  std::vector<Root> roots_;
  unsigned findings_ = 0;
  Ranges settled_;
  std::map<std::string, unsigned> times_unfinished_;
  std::map<std::string, std::int64_t, std::less<>> saves_;  ///< The last known write of a save, by its folder.
};

}  // namespace ptx::sender
