#pragma once

#include <map>

#include "sender/source/chunk_reader.hpp"
#include "sender/source/unit.hpp"

namespace ptx::sender {

/// Fingerprints of the checkpoints that a watch has removed, of which the destination may hold the only copy.
/// One thread at a time.
class RemovedCheckpoints {
 public:
  explicit RemovedCheckpoints(std::uint32_t chunk_size) : chunk_size_(chunk_size) {}

  /// Reads nothing. A file whose hashes were never learned will match no other.
  void add(const Unit& unit);
  /// Whether `unit` has the path of a removed checkpoint, and holds anything that the removed one did not.
  /// Reads its files up to the first that differs, and throws Unreadable if it cannot.
  [[nodiscard]] bool clashes_with(const Unit& unit, ChunkReader& reader) const;

 private:
  std::uint32_t chunk_size_;
  std::map<std::string, std::optional<Hash>, std::less<>> fingerprints_;  ///< By the path of each member.
};

}  // namespace ptx::sender
