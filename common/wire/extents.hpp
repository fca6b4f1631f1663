// The payload of Coding::extents, as docs/internals/codec.md specifies it: a chunk coded against stretches of other
// chunks.
#pragma once

#include <functional>
#include <vector>

#include "common/codec/codec.hpp"
#include "common/model/listing.hpp"

namespace ptx::wire {

inline constexpr std::size_t kMostExtents = 64;
inline constexpr std::size_t kMostBaseFiles = 256;

/// The few chunks of a file by which a receiver knows its copy. The first and last are among them.
std::vector<ChunkIndex> sampled_chunks(Range chunks);

/// The sender's --base, as it describes it to a receiver.
struct BaseFiles {
  Listing listing;
  std::vector<std::vector<Hash>> samples;  ///< For each entry, the hashes of its sampled_chunks().

  /// Throws Malformed.
  static BaseFiles decode(ByteView bytes);
  [[nodiscard]] Bytes encode() const;
};

/// A chunk that both ends should hold.
struct BaseChunk {
  bool is_shared = false;  ///< It is numbered in the listing of the sender's --base, and not in the transfer's.
  ChunkIndex index = 0;
  /// Of the whole chunk. A receiver uses none of a chunk without it, or a sender could read it out byte by byte.
  Hash hash{};

  bool operator==(const BaseChunk&) const = default;
};

/// A stretch of a chunk, and where one as long lies in a base.
struct Extent {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
  BaseChunk base;
  std::uint32_t base_offset = 0;
};

/// Holds scratch space between chunks. One thread at a time.
class ExtentEncoder {
 public:
  /// `chunk` must last until finish().
  void begin(ByteView chunk);
  [[nodiscard]] bool is_full() const { return count_ == kMostExtents; }
  /// Extents ascend, and are not empty. `base_chunk` holds all of `extent.base`, and is not needed afterwards.
  void add(const Extent& extent, ByteView base_chunk);
  /// As codec::Encoder::encode(). It is another coding if the extents were of no use.
  codec::Encoded finish();

 private:
  codec::Encoder encoder_;
  ByteView chunk_;
  std::size_t count_ = 0;
  std::size_t end_ = 0;
  bool has_unchanged_ = false;
  Bytes payload_;
  Bytes changed_;
  Bytes bases_;
  Bytes rest_;
};

/// Holds scratch space between chunks. One thread at a time.
class ExtentDecoder {
 public:
  /// Returns the whole chunk if it is here with that hash, and else nothing. The bytes last until the next call.
  using FindBase = std::function<ByteView(const BaseChunk&)>;

  /// Fills `chunk`, and returns false if the payload is malformed or a base is not found. Safe on hostile input.
  [[nodiscard]] bool decode(ByteView payload, const FindBase& find, codec::Decoder& decoder, MutableByteView chunk);

 private:
  /// Stretches of a chunk that are coded as one.
  using Stretches = std::vector<MutableByteView>;

  bool decode_into(const Stretches& stretches, codec::Encoded encoded, ByteView base, codec::Decoder& decoder);

  Bytes bases_;
  Bytes joined_;
};

}  // namespace ptx::wire
