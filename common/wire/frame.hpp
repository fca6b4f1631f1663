// The messages that a reply is made of. A frame's views point into the buffer that it came from.
#pragma once

#include <string_view>
#include <variant>

#include "common/codec/codec.hpp"
#include "common/wire/request.hpp"

namespace ptx::wire {

inline constexpr std::size_t kListingPieceBytes = 64 * kKiB;
inline constexpr std::size_t kMostHashesInFrame = 4096;

/// The sender speaks another protocol version. This frame is the same in every version.
struct VersionNotice {
  std::uint8_t version = kVersion;
};

/// The last frame. A reply without it was cut off.
struct End {};

/// Fills a silence.
struct KeepAlive {};

/// The request named a listing that the sender does not have.
struct Stale {};

struct ListingHead {
  ListingId id{};
  std::uint32_t size = 0;
  std::int64_t time_ns = 0;  ///< When, on the clock that dates the sender's files, they were found to be as listed.
};

struct ListingPiece {
  std::uint32_t offset = 0;
  codec::Encoded encoded;
};

struct Hashes {
  ChunkIndex first = 0;
  std::span<const Hash> hashes;
};

struct Chunk {
  ChunkIndex index = 0;
  codec::Encoded encoded;
};

struct Unavailable {
  EntryIndex entry = 0;
  bool relist = false;
  Problem problem;
};

/// Why little moves, as the sender sees it. It may come before a Refusal, and so is the same in every version too.
struct Remark {
  std::string_view text;
};

/// An encoded BaseFiles. It comes ahead of each listing.
struct BaseListing {
  ByteView encoded;
};

/// A frame's type on the wire is its position here.
using Frame = std::variant<VersionNotice, End, KeepAlive, Stale, ListingHead, ListingPiece, Hashes, Chunk, Unavailable,
                           BaseListing, Remark>;

/// Appends the frame's fields to `head`, and returns the bulk that follows them, so that it need not be copied.
ByteView encode(const Frame& frame, Bytes& head);
/// Throws Malformed.
Frame decode_frame(ByteView bytes);

}  // namespace ptx::wire
