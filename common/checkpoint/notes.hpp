#pragma once

#include "common/model/listing.hpp"

namespace ptx::checkpoint {

/// What a sender has learned of a file or folder, and a receiver cannot tell from names. It travels in Entry::detail,
/// where 1.0.0 ignores it. docs/protocol.md gives the form.
struct Notes {
  bool declared = false;         ///< --checkpoints names it.
  std::optional<bool> finished;  ///< Set if the sender has looked at the evidence.
  std::string best;              ///< The name of the checkpoint that this one records as the best of its run.
  std::string first_version;     ///< In hex, the fingerprint that this file had when the sender started.
  std::uint64_t holes = 0;       ///< About so much of this file takes no space on the sender's disk.

  /// Empty for a link or a skipped entry.
  static Notes of(const Entry& entry);
  /// Does nothing to a link or a skipped entry.
  void write_to(Entry& entry) const;
};

/// Notes the outermost files and folders that match --checkpoints. Logs and pointers are never checkpoints.
void declare_checkpoints(std::span<Entry> entries, const std::vector<std::string>& globs);

}  // namespace ptx::checkpoint
