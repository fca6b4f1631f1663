#include "common/codec/planes.hpp"

#include <algorithm>
#include <functional>

#include "common/base/little_endian.hpp"
#include "common/codec/estimate.hpp"

namespace ptx::codec {
namespace {

// The form byte.
constexpr unsigned kOffsetMask = 0x03;
constexpr unsigned kWideFlag = 0x04;
constexpr unsigned kRotateFlag = 0x08;
constexpr int kBoundCountShift = 4;

constexpr std::size_t kLengthSize = 4;
constexpr std::size_t kPieceStretchSize = 16;

template <typename Byte>
std::span<Byte> take(std::span<Byte>& rest, std::size_t size) {
  const std::span<Byte> taken = rest.first(size);
  rest = rest.subspan(size);
  return taken;
}

void put(MutableByteView& rest, ByteView bytes) {
  std::copy(bytes.begin(), bytes.end(), take(rest, bytes.size()).begin());
}

/// Takes as many bytes as there are groups.
void write_form(const WordForm& form, MutableByteView& rest) {
  const std::size_t bounds = form.groups.count - 1;
  take(rest, 1)[0] =
      static_cast<std::uint8_t>(form.offset | (form.width == 4 ? kWideFlag : 0) |
                                (form.transform == Transform::rotate ? kRotateFlag : 0) | (bounds << kBoundCountShift));
  put(rest, {form.groups.bounds.data(), bounds});
}

std::optional<WordForm> read_form(ByteView& rest, bool difference) {
  if (rest.empty()) return std::nullopt;
  const unsigned byte = take(rest, 1)[0];
  const bool rotate = (byte & kRotateFlag) != 0;
  const std::size_t bound_count = byte >> kBoundCountShift;
  if ((difference ? rotate : bound_count > 0) || bound_count >= kMaxGroups || bound_count > rest.size())
    return std::nullopt;
  const ByteView bounds = take(rest, bound_count);
  if (std::adjacent_find(bounds.begin(), bounds.end(), std::greater_equal()) != bounds.end()) return std::nullopt;

  WordForm form{.width = (byte & kWideFlag) != 0 ? 4U : 2U, .offset = byte & kOffsetMask};
  if (form.offset >= form.width) return std::nullopt;
  if (rotate) form.transform = Transform::rotate;
  if (difference) form.transform = Transform::subtract;
  form.groups.count = bound_count + 1;
  std::copy(bounds.begin(), bounds.end(), form.groups.bounds.begin());
  return form;
}

/// Where a chunk's numbers lie, and where their pieces lie in the scratch space. A piece is one group's part of a
/// plane.
struct Cut {
  Cut(const WordForm& form, std::size_t size, ByteView base, MutableByteView scratch)
      : numbers{form.width, (size - form.offset) / form.width, form.transform,
                form.transform == Transform::subtract ? base.data() + form.offset : nullptr},
        tail((size - form.offset) % form.width),
        starts(group_starts(numbers, form.groups)) {
    for (std::size_t i = 0; i < form.width; ++i) planes[i] = take(scratch, numbers.count).data();
    grouped = scratch.data();
  }

  MutableByteView piece(std::size_t plane, std::size_t group) const {
    return {planes[plane] + starts[group], starts[group + 1] - starts[group]};
  }

  Numbers numbers;
  std::size_t tail;
  GroupStarts starts;
  Planes planes{};
  std::uint8_t* grouped = nullptr;  ///< The differences in order of group, as whole numbers.
};

/// Returns the length of a frame that is shorter than `piece`, or nothing.
std::optional<std::size_t> compress_piece(ByteView piece, MutableByteView to, Compressor& compressor) {
  if (piece.empty()) return std::nullopt;
  to = to.first(std::min(to.size(), piece.size() - 1));
  const Estimate guess = estimate(Sample(piece, kPieceStretchSize).bytes());
  if (guess.has_runs) {
    const auto size = compressor.compress(piece, to, Search::fast);
    if (!guess.huffman_bits) return size;
    if (size && 8 * static_cast<double>(*size) < *guess.huffman_bits * static_cast<double>(piece.size())) return size;
  }
  return guess.huffman_bits ? compressor.compress(piece, to, Search::none) : std::nullopt;
}

bool write_piece(ByteView piece, MutableByteView& rest, Compressor& compressor) {
  if (rest.size() < kLengthSize) return false;
  const MutableByteView length = take(rest, kLengthSize);
  const std::size_t size = compress_piece(piece, rest, compressor).value_or(piece.size());
  if (size > rest.size()) return false;
  const MutableByteView body = take(rest, size);
  if (size == piece.size()) std::copy(piece.begin(), piece.end(), body.begin());
  store_little_endian(size, length);
  return true;
}

/// Returns the piece, which lies in `rest` if it was stored and in `room` if not.
std::optional<ByteView> read_piece(ByteView& rest, MutableByteView room, Decompressor& decompressor) {
  if (rest.size() < kLengthSize) return std::nullopt;
  const std::size_t size = little_endian(take(rest, kLengthSize), 0, kLengthSize);
  if (size > rest.size() || size > room.size()) return std::nullopt;
  const ByteView body = take(rest, size);
  if (size == room.size()) return body;
  if (!decompressor.decompress(body, room)) return std::nullopt;
  return room;
}

}  // namespace

std::optional<std::size_t> write_planes(const WordForm& form, ByteView chunk, ByteView base, MutableByteView to,
                                        MutableByteView scratch, Compressor& compressor) {
  const Cut cut(form, chunk.size(), base, scratch);
  MutableByteView rest = to;
  if (rest.size() < form.groups.count + form.offset + cut.tail) return std::nullopt;
  write_form(form, rest);
  put(rest, take(chunk, form.offset));
  put(rest, chunk.last(cut.tail));

  if (form.groups.count == 1) {
    best_kernels().split(cut.numbers, chunk.data(), cut.planes);
  } else {
    group_differences(cut.numbers, form.groups, cut.starts, chunk.data(), cut.grouped);
    best_kernels().split({form.width, cut.numbers.count}, cut.grouped, cut.planes);
  }
  for (std::size_t plane = 0; plane < form.width; ++plane) {
    for (std::size_t group = 0; group < form.groups.count; ++group) {
      if (!write_piece(cut.piece(plane, group), rest, compressor)) return std::nullopt;
    }
  }
  return to.size() - rest.size();
}

bool read_planes(ByteView payload, std::optional<ByteView> base, MutableByteView chunk, MutableByteView scratch,
                 Decompressor& decompressor) {
  const std::optional<WordForm> form = read_form(payload, base.has_value());
  if (!form || chunk.size() < form->offset + form->width) return false;
  const Cut cut(*form, chunk.size(), base.value_or(ByteView{}), scratch);
  if (payload.size() < form->offset + cut.tail) return false;
  put(chunk, take(payload, form->offset));
  MutableByteView tail = chunk.last(cut.tail);
  put(tail, take(payload, cut.tail));

  ConstPlanes planes{cut.planes[0], cut.planes[1], cut.planes[2], cut.planes[3]};
  for (std::size_t plane = 0; plane < form->width; ++plane) {
    for (std::size_t group = 0; group < form->groups.count; ++group) {
      MutableByteView room = cut.piece(plane, group);
      const std::optional<ByteView> piece = read_piece(payload, room, decompressor);
      if (!piece) return false;
      if (form->groups.count == 1) {
        planes[plane] = piece->data();  // a whole stored plane needs no copy
      } else if (piece->data() != room.data()) {
        put(room, *piece);
      }
    }
  }
  if (!payload.empty()) return false;

  if (form->groups.count == 1) {
    best_kernels().join(cut.numbers, planes, chunk.data());
  } else {
    best_kernels().join({form->width, cut.numbers.count}, planes, cut.grouped);
    ungroup_differences(cut.numbers, form->groups, cut.starts, cut.grouped, chunk.data());
  }
  return true;
}

}  // namespace ptx::codec
