#include "sender/piping/base_maps.hpp"

#include <algorithm>

#include "common/checkpoint/file_contents.hpp"
#include "common/checkpoint/layout.hpp"
#include "common/fs/path.hpp"

namespace ptx::sender {
namespace {

constexpr std::size_t kMapsKept = kMostStreams;
/// No further table is read once the bases of one sort have so many tensors.
constexpr std::size_t kMostTensorsHeld = 2 * checkpoint::kMostTensors;
/// A shorter stretch costs more to describe and to read than it saves.
constexpr std::uint64_t kShortestPairing = 512;

checkpoint::Tensors table_of(const SourceFile& file) {
  try {
    const std::shared_ptr<const fs::File> open = file.open();
    checkpoint::ByteSource contents = checkpoint::contents_of(*open);
    contents.size = file.listed().size;
    return checkpoint::tensors_of(contents);
  } catch (const fs::SystemError&) {
    return {};  // If the file has to be sent, reading its chunks will name the trouble.
  }
}

}  // namespace

std::shared_ptr<const BaseMap> BaseMaps::map_of(const Offer& offer, EntryIndex entry,
                                                const std::vector<BaseFile>& bases) {
  const std::lock_guard lock(mutex_);
  for (const std::shared_ptr<const BaseMap>& map : recent_) {
    if (map->listing == offer.id && map->entry == entry && map->bases == bases) return map;
  }
  BaseMap map{offer.id, entry, bases};
  map.pairings = pair_by_tensor(*offer.snapshot, map);
  if (map.pairings.empty()) map.pairings = pair_by_offset(*offer.snapshot, map);
  if (recent_.size() == kMapsKept) recent_.pop_back();
  return recent_.emplace_front(std::make_shared<const BaseMap>(std::move(map)));
}

const checkpoint::Tensors& BaseMaps::shared_table(EntryIndex entry) {
  const auto [table, is_new] = shared_tables_.try_emplace(entry);
  if (is_new && shared_tensors_ < kMostTensorsHeld) {
    table->second = table_of(*shared_->snapshot->files[entry]);
    shared_tensors_ += table->second.size();
  }
  return table->second;
}

std::vector<checkpoint::Pairing> BaseMaps::pair_by_tensor(const Snapshot& snapshot, const BaseMap& map) {
  const checkpoint::Tensors tensors = table_of(*snapshot.files[map.entry]);
  if (tensors.empty()) return {};
  // An optimizer's tensors have the sizes of a model's weights, and nothing else in common with them.
  const bool is_state = checkpoint::is_training_state(fs::name_of(snapshot.listing[map.entry].path));
  std::deque<checkpoint::Tensors> listed_tables;
  std::size_t listed_tensors = 0;
  std::vector<const checkpoint::Tensors*> tables;
  for (const auto [is_shared, entry] : map.bases) {
    if (is_shared && is_state == checkpoint::is_training_state(fs::name_of(shared_->snapshot->listing[entry].path))) {
      tables.push_back(&shared_table(entry));
      continue;
    }
    const bool is_read = !is_shared && listed_tensors < kMostTensorsHeld;
    tables.push_back(&listed_tables.emplace_back(is_read ? table_of(*snapshot.files[entry]) : checkpoint::Tensors()));
    listed_tensors += listed_tables.back().size();
  }
  std::vector<checkpoint::Pairing> pairings = checkpoint::pair_tensors(tensors, tables);
  std::erase_if(pairings, [](const checkpoint::Pairing& pairing) { return pairing.size < kShortestPairing; });
  return pairings;
}

/// With no tables to go by, the base is the one that the receiver chose, or else one of the same name or nearly the
/// size.
std::vector<checkpoint::Pairing> BaseMaps::pair_by_offset(const Snapshot& snapshot, const BaseMap& map) const {
  const Entry& file = snapshot.listing[map.entry];
  std::vector<checkpoint::Pairing> pairings;
  for (std::size_t base = 0; base < map.bases.size(); ++base) {
    const auto [is_shared, entry] = map.bases[base];
    const Entry& other = (is_shared ? *shared_->snapshot : snapshot).listing[entry];
    const auto [smaller, larger] = std::minmax(file.size, other.size);
    const checkpoint::Pairing whole{0, smaller, base, 0};
    if (!is_shared || fs::name_of(other.path) == fs::name_of(file.path)) return {whole};
    if (pairings.empty() && larger - smaller <= smaller / 16) pairings = {whole};
  }
  return pairings;
}

}  // namespace ptx::sender
