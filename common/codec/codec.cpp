#include "common/codec/codec.hpp"

#include <algorithm>

#include "common/codec/choice.hpp"
#include "common/codec/planes.hpp"
#include "common/codec/zstd.hpp"

namespace ptx::codec {
namespace {

/// Grows to the largest size asked for, and keeps no content.
class GrowingBuffer {
 public:
  MutableByteView get(std::size_t size) {
    if (bytes_.size() < size) {
      bytes_ = Bytes();  // freed first, so that the two never coexist
      bytes_.resize(size);
    }
    return {bytes_.data(), size};
  }

 private:
  Bytes bytes_;
};

}  // namespace

struct Encoder::State {
  Compressor compressor;
  GrowingBuffer payload;
  GrowingBuffer work;  // the planes, and once they are coded, the frame that competes with them
};

Encoder::Encoder() : state_(std::make_unique<State>()) {}
Encoder::~Encoder() = default;

Encoded Encoder::encode(ByteView chunk, ByteView base) {
  Encoded best{Coding::raw, chunk};
  if (chunk.empty()) return best;
  const Methods plan = choose_coding(chunk, base.size() == chunk.size() ? base : ByteView{});

  // Each attempt gets one byte less room than the best so far, so whatever fits has won.
  if (plan.planes) {
    const MutableByteView room = state_->payload.get(chunk.size()).first(chunk.size() - 1);
    const bool difference = plan.planes->transform == Transform::subtract;
    const MutableByteView work = state_->work.get(chunk.size() * (difference ? 2 : 1));
    if (const auto size = write_planes(*plan.planes, chunk, base, room, work, state_->compressor)) {
      best = {difference ? Coding::difference : Coding::planes, room.first(*size)};
    }
  }
  if (plan.zstd) {
    const MutableByteView room = state_->work.get(chunk.size()).first(best.bytes.size() - 1);
    if (const auto size = state_->compressor.compress(chunk, room, Search::text)) {
      best = {Coding::zstd, room.first(*size)};
    }
  }
  return best;
}

struct Decoder::State {
  Decompressor decompressor;
  GrowingBuffer planes;
};

Decoder::Decoder() : state_(std::make_unique<State>()) {}
Decoder::~Decoder() = default;

bool Decoder::decode(Encoded encoded, ByteView base, MutableByteView chunk) {
  switch (encoded.coding) {
    case Coding::raw:
      if (encoded.bytes.size() != chunk.size()) return false;
      std::copy(encoded.bytes.begin(), encoded.bytes.end(), chunk.begin());
      return true;
    case Coding::zstd:
      return state_->decompressor.decompress(encoded.bytes, chunk);
    case Coding::planes:
      return read_planes(encoded.bytes, std::nullopt, chunk, state_->planes.get(chunk.size()), state_->decompressor);
    case Coding::difference:
      return base.size() == chunk.size() &&
             read_planes(encoded.bytes, base, chunk, state_->planes.get(2 * chunk.size()), state_->decompressor);
    case Coding::extents:
      break;
  }
  return false;
}

}  // namespace ptx::codec
