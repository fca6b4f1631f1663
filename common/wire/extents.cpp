#include "common/wire/extents.hpp"

#include <algorithm>
#include <optional>

#include "common/base/binary.hpp"

namespace ptx::wire {
namespace {

constexpr std::uint8_t kSharedFlag = 1;
constexpr std::uint8_t kUnchangedFlag = 2;

/// A shorter stretch may be equal by chance, and leaving it out would shift the numbers after it out of step.
constexpr std::size_t kShortestUnchanged = 64;

void write_part(BinaryWriter& out, const codec::Encoded& encoded) {
  out.byte(static_cast<std::uint8_t>(encoded.coding));
  out.text(text_of(encoded.bytes));
}

codec::Encoded read_part(BinaryReader& in) {
  return {static_cast<codec::Coding>(in.byte()), bytes_of(in.text(kLargestChunk))};
}

struct Payload {
  struct CodedExtent {
    Extent extent;
    bool is_unchanged = false;
  };

  std::vector<CodedExtent> items;
  codec::Encoded changed;
  codec::Encoded rest;
};

std::optional<Payload> read_payload(ByteView bytes, std::size_t chunk_size) {
  BinaryReader in(bytes, "a chunk");
  try {
    Payload payload;
    payload.items.resize(in.byte(kMostExtents));
    std::uint32_t end = 0;
    for (auto& [extent, is_unchanged] : payload.items) {
      const std::uint8_t flags = in.byte(kSharedFlag | kUnchangedFlag);
      is_unchanged = (flags & kUnchangedFlag) != 0;
      extent.offset = end + static_cast<std::uint32_t>(in.number(chunk_size - end));
      extent.size = static_cast<std::uint32_t>(in.number(chunk_size - extent.offset));
      extent.base = {(flags & kSharedFlag) != 0, in.number32()};
      in.fill(extent.base.hash);
      extent.base_offset = in.number32();
      if (extent.size == 0) return std::nullopt;
      end = extent.offset + extent.size;
    }
    payload.changed = read_part(in);
    payload.rest = read_part(in);
    return in.remaining() == 0 ? std::optional(std::move(payload)) : std::nullopt;
  } catch (const Malformed&) {
    return std::nullopt;
  }
}

}  // namespace

std::vector<ChunkIndex> sampled_chunks(Range chunks) {
  constexpr std::uint32_t kSamples = 8;
  const std::uint32_t count = std::min(kSamples, chunks.size());
  std::vector<ChunkIndex> samples(count);
  for (std::uint32_t i = 0; i < count; ++i)
    samples[i] = chunks.begin + i * (chunks.size() - 1) / std::max(count - 1, 1U);
  return samples;
}

BaseFiles BaseFiles::decode(ByteView bytes) {
  BinaryReader in(bytes, "the sender's --base");
  BaseFiles base{Listing::decode(bytes_of(in.text(kMostListingBytes)))};
  if (base.listing.size() > kMostBaseFiles) in.reject("it has too many files");
  for (EntryIndex entry = 0; entry < base.listing.size(); ++entry) {
    for (Hash& hash : base.samples.emplace_back(sampled_chunks(base.listing.chunks_of(entry)).size())) in.fill(hash);
  }
  if (in.remaining() != 0) in.reject("bytes follow its end");
  return base;
}

Bytes BaseFiles::encode() const {
  Bytes bytes;
  BinaryWriter out(bytes);
  out.text(text_of(listing.encode()));
  for (const std::vector<Hash>& hashes : samples) {
    for (const Hash& hash : hashes) out.raw(hash);
  }
  return bytes;
}

void ExtentEncoder::begin(ByteView chunk) {
  chunk_ = chunk;
  count_ = end_ = 0;
  has_unchanged_ = false;
  payload_.assign(1, 0);
  for (Bytes* buffer : {&changed_, &bases_, &rest_}) buffer->clear();
}

void ExtentEncoder::add(const Extent& extent, ByteView base_chunk) {
  const ByteView bytes = chunk_.subspan(extent.offset, extent.size);
  const ByteView base = base_chunk.subspan(extent.base_offset, extent.size);
  const bool is_unchanged = bytes.size() >= kShortestUnchanged && std::equal(bytes.begin(), bytes.end(), base.begin());
  BinaryWriter out(payload_);
  out.byte((extent.base.is_shared ? kSharedFlag : 0) | (is_unchanged ? kUnchangedFlag : 0));
  out.number(extent.offset - end_);
  out.number(extent.size);
  out.number(extent.base.index);
  out.raw(extent.base.hash);
  out.number(extent.base_offset);

  append(rest_, chunk_.subspan(end_, extent.offset - end_));
  if (!is_unchanged) {
    append(changed_, bytes);
    append(bases_, base);
  }
  has_unchanged_ = has_unchanged_ || is_unchanged;
  end_ = std::size_t{extent.offset} + extent.size;
  payload_[0] = static_cast<std::uint8_t>(++count_);
}

codec::Encoded ExtentEncoder::finish() {
  if (count_ == 0) return encoder_.encode(chunk_);
  const codec::Encoded changed = encoder_.encode(changed_, bases_);
  if (changed.coding != codec::Coding::difference && !has_unchanged_) {
    return changed_.size() == chunk_.size() ? changed : encoder_.encode(chunk_);
  }
  BinaryWriter out(payload_);
  write_part(out, changed);
  append(rest_, chunk_.subspan(end_));
  write_part(out, encoder_.encode(rest_));
  return payload_.size() < chunk_.size() ? codec::Encoded{codec::Coding::extents, payload_} : encoder_.encode(chunk_);
}

bool ExtentDecoder::decode(ByteView payload, const FindBase& find, codec::Decoder& decoder, MutableByteView chunk) {
  const std::optional<Payload> parsed = read_payload(payload, chunk.size());
  if (!parsed) return false;
  Stretches changed;
  Stretches rest;
  std::size_t end = 0;
  bases_.clear();
  for (const auto& [extent, is_unchanged] : parsed->items) {
    const ByteView base_chunk = find(extent.base);
    if (std::uint64_t{extent.base_offset} + extent.size > base_chunk.size()) return false;
    const ByteView base = base_chunk.subspan(extent.base_offset, extent.size);
    const MutableByteView bytes = chunk.subspan(extent.offset, extent.size);
    if (is_unchanged) {
      std::copy(base.begin(), base.end(), bytes.begin());
    } else {
      append(bases_, base);
      changed.push_back(bytes);
    }
    rest.push_back(chunk.subspan(end, extent.offset - end));
    end = std::size_t{extent.offset} + extent.size;
  }
  rest.push_back(chunk.subspan(end));
  if (bases_.size() == chunk.size()) changed = {chunk};
  return decode_into(changed, parsed->changed, bases_, decoder) && decode_into(rest, parsed->rest, {}, decoder);
}

bool ExtentDecoder::decode_into(const Stretches& stretches, codec::Encoded encoded, ByteView base,
                                codec::Decoder& decoder) {
  if (stretches.size() == 1) return decoder.decode(encoded, base, stretches[0]);
  std::size_t size = 0;
  for (const MutableByteView stretch : stretches) size += stretch.size();
  joined_.resize(std::max(joined_.size(), size));
  if (!decoder.decode(encoded, base, {joined_.data(), size})) return false;
  const std::uint8_t* next = joined_.data();
  for (const MutableByteView stretch : stretches) {
    std::copy_n(next, stretch.size(), stretch.begin());
    next += stretch.size();
  }
  return true;
}

}  // namespace ptx::wire
