// Both ends of a transfer in one process, with no network and no real waiting between them.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "receiver/engine/engine.hpp"
#include "receiver/sources/transport.hpp"
#include "sender/piping/responder.hpp"
#include "sender/source/fixed_source.hpp"
#include "tests/unit/support/fake_clock.hpp"

namespace ptx::test {

/// The code that every link in memory uses: the bytes 0 to 15.
const crypto::Code& code();

/// A request, and the whole of its reply.
struct Exchange {
  wire::Request request;
  Bytes reply;

  template <typename Body>
  [[nodiscard]] const Body* asks() const {
    return std::get_if<Body>(&request.body);
  }
};

/// A reply's salt, then each frame with its length, so that a test can drop, repeat or reorder them.
std::vector<Bytes> split_reply(ByteView reply);
Bytes join_reply(const std::vector<Bytes>& parts);

/// Whatever stands at the far end. Several threads may call it at once.
using Answerer = std::function<void(const wire::Request&, sender::Outlet&, const Stop&)>;
/// Hears and answers, as a real sender does.
Answerer answering_with(sender::Responder& responder);

class MemoryTransport final : public receiver::Transport {
 public:
  explicit MemoryTransport(Answerer answerer) : answerer_(std::move(answerer)) {}

  std::unique_ptr<Line> open(const Stop& stop) override;
  /// Every exchange so far, as it was before any tampering.
  [[nodiscard]] std::vector<Exchange> history() const;

  /// Sees each exchange, one at a time, and may cut, corrupt or replace the reply, or throw.
  std::function<void(Exchange&)> tamper;

 private:
  class MemoryLine;

  Answerer answerer_;
  std::mutex tampering_;
  mutable std::mutex mutex_;
  std::vector<Exchange> history_;
};

/// A real sender of `paths`, short of its network. Its chunks are the smallest there are, unless `options` says.
struct MemorySender {
  explicit MemorySender(const std::vector<std::string>& paths, SendOptions send_options = {});

  SendOptions options;
  FakeClock clock;
  Session session;
  sender::FixedSource source;
  sender::Responder responder;
  MemoryTransport transport;
};

/// Runs a real receiver against `transport`, on a fake clock.
Result receive_over(receiver::Transport& transport, const ReceiveOptions& options,
                    receiver::Mode mode = receiver::Mode::receive);

}  // namespace ptx::test
