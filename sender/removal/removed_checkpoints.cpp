#include "sender/removal/removed_checkpoints.hpp"

#include "common/base/text.hpp"

namespace ptx::sender {
namespace {

/// Covers the contents and not the times, so that a checkpoint that was copied back is known for what it is.
template <typename HashOfChunk>
std::optional<Hash> fingerprint(const Member& member, std::uint32_t chunk_size, HashOfChunk hash_of_chunk) {
  const Entry& entry = member.entry;
  std::string text = cat(static_cast<int>(entry.kind), entry.detail);
  for (std::uint32_t chunk = 0; member.file && std::uint64_t{chunk} * chunk_size < entry.size; ++chunk) {
    const std::optional<Hash> hash = hash_of_chunk(chunk);
    if (!hash) return std::nullopt;
    text += text_of(*hash);
  }
  return hash_of(bytes_of(text));
}

}  // namespace

void RemovedCheckpoints::add(const Unit& unit) {
  for (const Member& member : unit.members) {
    fingerprints_[member.entry.path] =
        fingerprint(member, chunk_size_, [&](std::uint32_t chunk) { return member.file->known_hash(chunk); });
  }
}

bool RemovedCheckpoints::clashes_with(const Unit& unit, ChunkReader& reader) const {
  if (!fingerprints_.contains(unit.top().path)) return false;
  // Another experiment usually gives itself away in a small file, such as its trainer's state.
  std::vector<Member> members = unit.members;
  std::sort(members.begin(), members.end(),
            [](const Member& a, const Member& b) { return a.entry.size < b.entry.size; });
  return std::any_of(members.begin(), members.end(), [&](const Member& member) {
    const auto removed = fingerprints_.find(member.entry.path);
    const auto read_hash = [&](std::uint32_t chunk) { return reader.hash(member.file, chunk); };
    return removed == fingerprints_.end() || removed->second != fingerprint(member, chunk_size_, read_hash);
  });
}

}  // namespace ptx::sender
