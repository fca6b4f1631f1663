#pragma once

#include <optional>
#include <span>
#include <vector>

#include "common/model/listing.hpp"

namespace ptx::receiver {

/// Finds a chunk by its hash, in 8 to 16 bytes a chunk. It may forget one, which costs a fetch, so that hashes chosen
/// to collide cannot make it slow.
class ChunkHashIndex {
 public:
  /// `hashes` is indexed by chunk, and must outlive the index.
  explicit ChunkHashIndex(std::span<const Hash> hashes);

  /// The chunk last remembered that has the same hash as `chunk`.
  [[nodiscard]] std::optional<ChunkIndex> find(ChunkIndex chunk) const;
  void remember(ChunkIndex chunk);

 private:
  [[nodiscard]] std::size_t slot_for(const Hash& hash) const;

  std::span<const Hash> hashes_;
  std::vector<ChunkIndex> slots_;
};

}  // namespace ptx::receiver
