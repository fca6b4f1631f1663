#include "common/wire/frame.hpp"

#include "common/base/binary.hpp"

namespace ptx::wire {
namespace {

/// In the order of Frame.
enum class Type : std::uint8_t {
  refusal,
  end,
  keep_alive,
  stale,
  listing_head,
  listing_piece,
  hashes,
  chunk,
  unavailable,
  base_listing,
  remark
};

static_assert(sizeof(Hash) == 16 && alignof(Hash) == 1, "hashes are read in place");

ByteView write_coded(BinaryWriter& out, std::uint32_t position, const codec::Encoded& encoded) {
  out.number(position);
  out.byte(static_cast<std::uint8_t>(encoded.coding));
  return encoded.bytes;
}

codec::Encoded read_coded(BinaryReader& in) { return {static_cast<codec::Coding>(in.byte()), in.rest()}; }

struct FieldWriter {
  ByteView operator()(const VersionNotice& refusal) {
    out.byte(refusal.version);
    return {};
  }
  ByteView operator()(const ListingHead& head) {
    out.raw(head.id);
    out.number(head.size);
    out.signed_number(head.time_ns);
    return {};
  }
  ByteView operator()(const ListingPiece& piece) { return write_coded(out, piece.offset, piece.encoded); }
  ByteView operator()(const Chunk& chunk) { return write_coded(out, chunk.index, chunk.encoded); }
  ByteView operator()(const Hashes& run) {
    out.number(run.first);
    return {reinterpret_cast<const std::uint8_t*>(run.hashes.data()), run.hashes.size_bytes()};
  }
  ByteView operator()(const Unavailable& unavailable) {
    out.number(unavailable.entry);
    out.byte(unavailable.relist ? 1 : 0);
    write_problem(out, unavailable.problem, kMostMessageBytes);
    return {};
  }
  ByteView operator()(const Remark& remark) { return bytes_of(remark.text.substr(0, kMostMessageBytes)); }
  ByteView operator()(const BaseListing& base) { return base.encoded; }
  ByteView operator()(const auto& /*frame_without_fields*/) { return {}; }

  BinaryWriter out;
};

}  // namespace

ByteView encode(const Frame& frame, Bytes& head) {
  head.push_back(static_cast<std::uint8_t>(frame.index()));
  return std::visit(FieldWriter{BinaryWriter(head)}, frame);
}

Frame decode_frame(ByteView bytes) {
  BinaryReader in(bytes, "a reply");
  switch (static_cast<Type>(in.byte())) {
    case Type::refusal:
      return VersionNotice{in.byte()};
    case Type::end:
      return End{};
    case Type::keep_alive:
      return KeepAlive{};
    case Type::stale:
      return Stale{};
    case Type::listing_head: {
      ListingHead head;
      in.fill(head.id);
      head.size = static_cast<std::uint32_t>(in.number(kMostListingBytes));
      head.time_ns = in.signed_number();
      return head;
    }
    case Type::listing_piece:
      return ListingPiece{in.number32(), read_coded(in)};
    case Type::hashes: {
      const auto first = static_cast<ChunkIndex>(in.number(kMostChunks));
      const ByteView hashes = in.rest();
      if (hashes.size() % sizeof(Hash) != 0) in.reject("a hash is cut short");
      return Hashes{first, {reinterpret_cast<const Hash*>(hashes.data()), hashes.size() / sizeof(Hash)}};
    }
    case Type::chunk:
      return Chunk{in.number32(), read_coded(in)};
    case Type::unavailable:
      return Unavailable{in.number32(), in.byte(1) == 1, read_problem(in, kMostMessageBytes)};
    case Type::remark:
      return Remark{text_of(in.rest()).substr(0, kMostMessageBytes)};
    case Type::base_listing:
      return BaseListing{in.rest()};
  }
  in.reject("a frame is of an unknown type");
}

}  // namespace ptx::wire
