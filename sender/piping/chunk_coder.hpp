#pragma once

#include "common/wire/extents.hpp"
#include "sender/piping/base_maps.hpp"
#include "sender/source/chunk_reader.hpp"

namespace ptx::sender {

/// Codes the chunks of one request, against whatever bases it names. A base that cannot be read is done without.
class ChunkCoder {
 public:
  ChunkCoder(const Offer& offer, const wire::GetData& request, BaseMaps& maps, Clock& clock, const Stop& stop);

  /// `bytes` are those of `chunk`. The result lasts until the next call.
  codec::Encoded encode(ChunkIndex chunk, ByteView bytes);

 private:
  [[nodiscard]] const Snapshot& snapshot_of(bool is_shared) const;
  [[nodiscard]] std::vector<BaseFile> bases_of(EntryIndex entry) const;
  /// The whole of a base's chunk, or nothing. It leaves the chunk's hash in `last_read_`.
  ByteView read(bool is_shared, ChunkIndex index);
  void add_extents(const ChunkPlace& place, const checkpoint::Pairing& pairing);

  const Offer& offer_;
  const wire::GetData& request_;
  BaseMaps& maps_;
  std::vector<BaseFile> shared_files_;  ///< Those of which the receiver holds any part.
  ChunkReader listed_reader_;
  ChunkReader shared_reader_;
  wire::BaseChunk last_read_;
  ByteView last_bytes_;
  std::shared_ptr<const BaseMap> map_;
  wire::ExtentEncoder extent_encoder_;
};

}  // namespace ptx::sender
