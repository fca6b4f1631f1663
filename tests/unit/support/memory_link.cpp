#include "tests/unit/support/memory_link.hpp"

#include <algorithm>

#include "common/wire/reply.hpp"
#include "receiver/sources/sender_source.hpp"

namespace ptx::test {
namespace {

class CollectingOutlet final : public sender::Outlet {
 public:
  explicit CollectingOutlet(const wire::RequestId& request) : writer_(code(), request) {}

  void send(const wire::Frame& frame) override { writer_.add(frame); }
  Bytes finish() {
    writer_.add(wire::End{});
    return {writer_.pending().begin(), writer_.pending().end()};
  }

 private:
  wire::ReplyWriter writer_;
};

}  // namespace

const crypto::Code& code() {
  static const crypto::Code fixed({0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15});
  return fixed;
}

std::vector<Bytes> split_reply(ByteView reply) {
  constexpr std::size_t kLengthBytes = 4;
  std::vector<Bytes> parts;
  for (std::size_t size = sizeof(wire::Salt);;) {
    parts.emplace_back(reply.data(), reply.data() + size);
    reply = reply.subspan(size);
    if (reply.empty()) return parts;
    size = kLengthBytes;
    for (std::size_t i = 0; i < kLengthBytes; ++i) size += std::size_t{reply[i]} << (8 * i);
  }
}

Bytes join_reply(const std::vector<Bytes>& parts) {
  Bytes reply;
  for (const Bytes& part : parts) append(reply, part);
  return reply;
}

Answerer answering_with(sender::Responder& responder) {
  return [&responder](const wire::Request& request, sender::Outlet& outlet, const Stop& stop) {
    responder.hear(request);
    responder.answer(request, outlet, stop);
  };
}

class MemoryTransport::MemoryLine final : public Line {
 public:
  MemoryLine(MemoryTransport& transport, const Stop& stop) : transport_(transport), stop_(stop) {}

  void exchange(const wire::RequestId& id, const std::string& sealed_request, const Sink& sink) override {
    stop_.check();
    Exchange exchange{.request = wire::open_request(code(), sealed_request).value()};
    CollectingOutlet outlet(id);
    transport_.answerer_(exchange.request, outlet, stop_);
    exchange.reply = outlet.finish();
    {
      const std::lock_guard lock(transport_.mutex_);
      transport_.history_.push_back(exchange);
    }
    if (transport_.tamper) {
      const std::lock_guard lock(transport_.tampering_);
      transport_.tamper(exchange);
    }
    deliver(exchange.reply, sink);
  }

 private:
  /// In pieces that have nothing to do with the frames, as a socket would.
  void deliver(ByteView rest, const Sink& sink) const {
    constexpr std::size_t kPiece = 1021;
    while (!rest.empty()) {
      stop_.check();
      const ByteView piece = rest.first(std::min(rest.size(), kPiece));
      if (sink(piece)) return;
      rest = rest.subspan(piece.size());
    }
  }

  MemoryTransport& transport_;
  const Stop& stop_;
};

std::unique_ptr<receiver::Transport::Line> MemoryTransport::open(const Stop& stop) {
  return std::make_unique<MemoryLine>(*this, stop);
}

std::vector<Exchange> MemoryTransport::history() const {
  const std::lock_guard lock(mutex_);
  return history_;
}

MemorySender::MemorySender(const std::vector<std::string>& paths, SendOptions send_options)
    : options(std::move(send_options)),
      session(options, clock),
      source(sender::resolve_roots(paths), crypto::random<RunId>(),
             options.chunk_size == 0 ? kSmallestChunk : options.chunk_size, session),
      responder(source, options.compression, session),
      transport(answering_with(responder)) {}

Result receive_over(receiver::Transport& transport, const ReceiveOptions& options, receiver::Mode mode) {
  FakeClock clock;
  Session session(options, clock);
  return session.run([&] {
    receiver::SenderSource source(code(), transport, session);
    return receiver::run_engine(source, options.directory, mode, session);
  });
}

}  // namespace ptx::test
