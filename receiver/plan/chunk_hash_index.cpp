#include "receiver/plan/chunk_hash_index.hpp"

#include <bit>
#include <limits>

namespace ptx::receiver {
namespace {

constexpr ChunkIndex kEmpty = std::numeric_limits<ChunkIndex>::max();
constexpr std::size_t kMostProbes = 64;

}  // namespace

ChunkHashIndex::ChunkHashIndex(std::span<const Hash> hashes)
    : hashes_(hashes), slots_(std::bit_ceil(2 * hashes.size() + 1), kEmpty) {}

std::size_t ChunkHashIndex::slot_for(const Hash& hash) const {
  const std::size_t mask = slots_.size() - 1;
  std::size_t slot = HashKey()(hash) & mask;
  for (std::size_t probes = 1; probes < kMostProbes; ++probes) {
    if (slots_[slot] == kEmpty || hashes_[slots_[slot]] == hash) break;
    slot = (slot + 1) & mask;
  }
  return slot;
}

std::optional<ChunkIndex> ChunkHashIndex::find(ChunkIndex chunk) const {
  const ChunkIndex found = slots_[slot_for(hashes_[chunk])];
  if (found == kEmpty || hashes_[found] != hashes_[chunk]) return std::nullopt;
  return found;
}

void ChunkHashIndex::remember(ChunkIndex chunk) { slots_[slot_for(hashes_[chunk])] = chunk; }

}  // namespace ptx::receiver
