// The input is first decoded as a hostile payload, and then taken as a chunk, its base and where their extents lie.
#include <algorithm>

#include "common/wire/extents.hpp"
#include "tests/fuzz/require.hpp"

namespace {

using namespace ptx;

bool decode(codec::Encoded encoded, ByteView base, Bytes& chunk) {
  codec::Decoder decoder;
  if (encoded.coding != codec::Coding::extents) return decoder.decode(encoded, {}, chunk);
  return wire::ExtentDecoder().decode(encoded.bytes, [base](const wire::BaseChunk&) { return base; }, decoder, chunk);
}

void round_trip(ByteView chunk, ByteView base) {
  wire::ExtentEncoder encoder;
  encoder.begin(chunk);
  for (std::uint32_t at = chunk[0] % 4; at < chunk.size() && !encoder.is_full();) {
    const auto size = static_cast<std::uint32_t>(std::min<std::size_t>(1 + 8 * chunk[at], chunk.size() - at));
    encoder.add({at, size, {}, at}, base);
    at += size + base[at] % 8;
  }
  const codec::Encoded encoded = encoder.finish();
  Bytes decoded(chunk.size());
  fuzz::require(encoded.bytes.size() <= chunk.size(), "a payload is no longer than its chunk");
  fuzz::require(decode(encoded, base, decoded) && text_of(decoded) == text_of(chunk), "a chunk survives a round trip");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size < 2) return 0;
  const ByteView input(data, size);
  Bytes chunk(input[0]);
  static_cast<void>(decode({codec::Coding::extents, input.subspan(1)}, input, chunk));
  round_trip(input.first(size / 2), input.last(size / 2));
  return 0;
}
