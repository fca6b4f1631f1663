#include "sender/piping/chunk_coder.hpp"

#include <algorithm>

namespace ptx::sender {

ChunkCoder::ChunkCoder(const Offer& offer, const wire::GetData& request, BaseMaps& maps, Clock& clock, const Stop& stop)
    : offer_(offer),
      request_(request),
      maps_(maps),
      listed_reader_(clock, stop, offer.snapshot->listing.chunk_size()),
      shared_reader_(clock, stop, maps.shared() ? snapshot_of(true).listing.chunk_size() : 0) {
  if (!maps.shared() || request.shared != maps.shared()->id) return;
  const Listing& listing = snapshot_of(true).listing;
  const Ranges& lacking = request.shared_lacking;
  for (EntryIndex entry = 0; entry < listing.size(); ++entry) {
    const Range chunks = listing.chunks_of(entry);
    const auto covers = [&](Range range) { return range.begin <= chunks.begin && chunks.end <= range.end; };
    if (std::none_of(lacking.begin(), lacking.end(), covers)) shared_files_.push_back({true, entry});
  }
}

const Snapshot& ChunkCoder::snapshot_of(bool is_shared) const {
  return *(is_shared ? *maps_.shared() : offer_).snapshot;
}

std::vector<BaseFile> ChunkCoder::bases_of(EntryIndex entry) const {
  const Listing& listing = offer_.snapshot->listing;
  std::vector<BaseFile> bases;
  for (const Basis& basis : request_.bases) {
    if (basis.entry == entry && basis.base < listing.size() && listing[basis.base].size != 0) {
      bases.push_back({false, basis.base});
    }
  }
  if (listing[entry].size >= kSmallestBaseFile) bases.insert(bases.end(), shared_files_.begin(), shared_files_.end());
  return bases;
}

ByteView ChunkCoder::read(bool is_shared, ChunkIndex index) {
  if (!last_bytes_.empty() && last_read_.is_shared == is_shared && last_read_.index == index) return last_bytes_;
  last_bytes_ = {};
  if (contains(is_shared ? request_.shared_lacking : request_.lacking, index)) return {};
  const Snapshot& snapshot = snapshot_of(is_shared);
  const EntryIndex entry = snapshot.listing.place_of(index).entry;
  const std::uint32_t chunk = index - snapshot.listing.chunks_of(entry).begin;
  ChunkReader& reader = is_shared ? shared_reader_ : listed_reader_;
  try {
    const ByteView bytes = reader.read(snapshot.files[entry], chunk);
    last_read_ = {is_shared, index, reader.hash(snapshot.files[entry], chunk)};
    return last_bytes_ = bytes;
  } catch (const Unreadable&) {
    return {};
  }
}

/// An extent ends where the pairing, the chunk or the base's chunk does.
void ChunkCoder::add_extents(const ChunkPlace& place, const checkpoint::Pairing& pairing) {
  const auto [is_shared, entry] = map_->bases[pairing.base];
  const Listing& listing = snapshot_of(is_shared).listing;
  const std::uint64_t end = std::min(place.offset + place.size, pairing.offset + pairing.size);
  for (std::uint64_t at = std::max(place.offset, pairing.offset); at < end && !extent_encoder_.is_full();) {
    const std::uint64_t in_base = pairing.base_offset + (at - pairing.offset);
    const auto chunk = static_cast<ChunkIndex>(in_base / listing.chunk_size());
    const auto in_chunk = static_cast<std::uint32_t>(in_base % listing.chunk_size());
    const auto size = static_cast<std::uint32_t>(std::min<std::uint64_t>(end - at, listing.chunk_size() - in_chunk));
    if (const ByteView base = read(is_shared, listing.chunks_of(entry).begin + chunk); !base.empty()) {
      extent_encoder_.add({static_cast<std::uint32_t>(at - place.offset), size, last_read_, in_chunk}, base);
    }
    at += size;
  }
}

codec::Encoded ChunkCoder::encode(ChunkIndex chunk, ByteView bytes) {
  const ChunkPlace place = offer_.snapshot->listing.place_of(chunk);
  if (!map_ || map_->entry != place.entry) {
    const std::vector<BaseFile> bases = bases_of(place.entry);
    map_ = bases.empty() ? std::make_shared<const BaseMap>(BaseMap{.entry = place.entry})
                         : maps_.map_of(offer_, place.entry, bases);
  }
  extent_encoder_.begin(bytes);
  const std::vector<checkpoint::Pairing>& pairings = map_->pairings;
  auto pairing = std::partition_point(pairings.begin(), pairings.end(), [&](const auto& earlier) {
    return earlier.offset + earlier.size <= place.offset;
  });
  for (; pairing != pairings.end() && pairing->offset < place.offset + place.size; ++pairing) {
    add_extents(place, *pairing);
  }
  return extent_encoder_.finish();
}

}  // namespace ptx::sender
