#pragma once

#include <map>
#include <string>

#include "sender/supply.hpp"

namespace ptx::sender {

/// A writer that pauses leaves a file, or a checkpoint's folder, that looks finished. So whatever had just been written
/// when it was listed gets a second look once it has arrived. One thread at a time.
class Afterlook {
 public:
  explicit Afterlook(std::vector<Root> roots) : roots_(std::move(roots)) {}

  /// Whether some of what `receipt` holds was listed right after a write, and has been written to since. No path is
  /// found more than three times, so a transfer ends.
  bool finds_unfinished(const Snapshot& snapshot, const Receipt& receipt, const Stop& stop);

  /// Whether the file has been found so often that no version of it can be trusted.
  [[nodiscard]] bool is_restless(const std::string& path) const;
  /// Whether a new entry finishes a folder that was found. A folder from much later is the next checkpoint instead.
  [[nodiscard]] bool completes_a_folder(const Entry& entry) const;

 private:
  struct Finding {
    unsigned count = 0;
    std::int64_t listed_at_ns = 0;
  };

  [[nodiscard]] bool has_moved(const Snapshot& snapshot, EntryIndex index) const;

  std::vector<Root> roots_;
  std::map<std::string, Finding, std::less<>> findings_;
};

}  // namespace ptx::sender
