// The input is taken as a frame from a peer that has the code, and as orders for a relay that tampers with a reply.
#include <algorithm>

#include "common/base/binary.hpp"
#include "common/wire/reply.hpp"
#include "tests/fuzz/require.hpp"

namespace {

using namespace ptx;
using namespace ptx::fuzz;

/// Reads the input as a phase of choices, which are all 0 once it runs out.
class Orders {
 public:
  explicit Orders(ByteView input) : rest_(input) {}

  ByteView bytes(std::size_t most) {
    const ByteView taken = rest_.first(std::min(most, rest_.size()));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }

  int below(std::ptrdiff_t limit) {
    int number = 0;
    for (const std::uint8_t byte : bytes(2)) number = number * 256 + byte;
    return static_cast<int>(number % limit);
  }

 private:
  ByteView rest_;
};

Bytes encoded(const wire::Frame& frame) {
  Bytes bytes;
  const ByteView bulk = wire::encode(frame, bytes);
  append(bytes, bulk);
  return bytes;
}

void decode_hostile(ByteView input) {
  Bytes once;
  try {
    once = encoded(wire::decode_frame(input));
  } catch (const Malformed& refusal) {
    require_printable(refusal);
    return;
  }
  require(encoded(wire::decode_frame(once)) == once, "a frame survives a round trip");
}

/// Flips, drops, repeats and inserts bytes.
void tamper(Bytes& stream, Orders& orders) {
  for (int edits = orders.below(5); edits > 0 && !stream.empty(); --edits) {
    const auto place = [&] { return stream.begin() + orders.below(std::ssize(stream)); };
    const auto from = place();
    const auto to = from + orders.below(stream.end() - from + 1);
    const int edit = orders.below(4);
    if (edit == 0) {
      *from ^= static_cast<std::uint8_t>(orders.below(256));
    } else if (edit == 1) {
      stream.erase(from, to);
    } else {
      Bytes extra;
      append(extra, edit == 2 ? ByteView(from, to) : orders.bytes(to - from));
      stream.insert(place(), extra.begin(), extra.end());
    }
  }
}

void read_tampered(ByteView input) {
  Orders orders(input);
  const crypto::Code code({});
  // With one request ID for all inputs, the fuzzer learns another input's reply, which is authentic for this one too.
  const wire::RequestId request = hash_of(input);
  wire::ReplyWriter writer(code, request, {});
  std::vector<Bytes> sent(orders.below(7));
  for (ChunkIndex index = 0; index < sent.size(); ++index) {
    const Bytes payload(orders.below(41), static_cast<std::uint8_t>(index));
    const wire::Chunk chunk{index, {codec::Coding::raw, payload}};
    writer.add(chunk);
    sent[index] = encoded(chunk);
  }
  writer.add(wire::End{});
  const Bytes honest(writer.pending().begin(), writer.pending().end());
  Bytes stream = honest;
  tamper(stream, orders);

  wire::ReplyReader reader(code, request, kSmallestChunk);
  auto unread = sent.begin();
  std::size_t taken = 0;
  const auto take = [&](const wire::Frame& frame) {
    unread = std::find(unread, sent.end(), encoded(frame));
    require(unread != sent.end(), "only frames that were sent are read, once and in order");
    ++unread;
    ++taken;
  };
  try {
    for (ByteView rest = stream; !rest.empty();) {
      const std::size_t size = rest.size() - orders.below(std::ssize(rest));
      reader.feed(rest.first(size), take);
      rest = rest.subspan(size);
    }
  } catch (const Error& error) {
    require(error.kind() == ErrorKind::link, "tampering is a fault of the link, and so is retried");
  }
  require(stream != honest || (reader.ended() && taken == sent.size()), "an untouched reply is read whole");
  require(!reader.ended() || taken == sent.size() || reader.damaged_bytes() > 0, "no frame is lost unnoticed");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  decode_hostile({data, size});
  read_tampered({data, size});
  return 0;
}
