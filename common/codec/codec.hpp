// Lossless coding of one chunk at a time. No I/O.
#pragma once

#include <memory>

#include "common/base/bytes.hpp"

namespace ptx::codec {

/// How a chunk is coded. The values are part of the wire protocol. Encoder and Decoder know all but `extents`,
/// which common/wire/extents.hpp builds from the others.
enum class Coding : std::uint8_t { raw = 0, zstd = 1, planes = 2, difference = 3, extents = 4 };

struct Encoded {
  Coding coding = Coding::raw;
  ByteView bytes;
};

/// Holds scratch space between chunks. One thread at a time.
class Encoder {
 public:
  Encoder();
  ~Encoder();

  /// Picks a coding by sampling the bytes; the result is never longer than `chunk`. `base` is empty, or as long as
  /// `chunk` and what the decoder will be given. The result points into `chunk` or this encoder, until the next call.
  Encoded encode(ByteView chunk, ByteView base = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Holds scratch space between chunks. One thread at a time.
class Decoder {
 public:
  Decoder();
  ~Decoder();

  /// Fills `chunk`, and returns false unless `encoded` is well formed and of exactly that length. Safe on hostile
  /// input. Only Coding::difference reads `base`, which must then be as long as `chunk`.
  /// Neither input may overlap `chunk`.
  [[nodiscard]] bool decode(Encoded encoded, ByteView base, MutableByteView chunk);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ptx::codec
