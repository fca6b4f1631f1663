#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "relay/buffers.hpp"
#include "relay/exchange.hpp"
#include "relay/http_syntax.hpp"
#include "relay/limits.hpp"
#include "relay/stream.hpp"

namespace ptx::relay {

/// HTTP/1.x on one stream, as a phase of exchanges. It knows nothing of paths or pipes.
///
/// Unlike most servers it writes a response while the request's body is still arriving, as the protocol requires.
/// The methods of Exchange only record what is wanted; advance() then acts on it from the event loop.
class Connection final : public Exchange, public std::enable_shared_from_this<Connection> {
 public:
  struct Hooks {
    std::function<void(Exchange&)> on_request;
    std::function<void(const std::shared_ptr<Connection>&)> on_closed;
    Notify on_notice;
  };

  Connection(std::shared_ptr<Stream> stream, Duration stall_timeout, Hooks hooks);

  void start() { schedule(); }
  /// Enforces the time limits. Like close(), it may call the observer and the hooks.
  void tick(Duration elapsed);
  void close();

  [[nodiscard]] const Request& request() const override { return parser_.request(); }
  void observe(std::shared_ptr<Observer> observer) override { current_.observer = std::move(observer); }
  void invite_body() override;
  void read_body() override;
  [[nodiscard]] bool backlogged() const override { return input_.full(); }
  void respond(int status, Headers headers, std::optional<std::uint64_t> body_size) override;
  void write(Piece piece) override;
  void flush() override;
  void finish() override { end_exchange(true); }
  void cut() override { end_exchange(false); }

 private:
  enum class Phase {
    head,       ///< Waiting for a request.
    exchange,   ///< The request is being served.
    draining,   ///< The exchange has ended, and the rest of its response is being written.
    lingering,  ///< Input is discarded for a moment: closing with any unread would destroy the response in flight.
    closed,
  };
  enum class Body {
    untouched,
    wanted,
    lent,  ///< The observer holds bytes of the input buffer, so nothing is read. This is the back-pressure.
  };
  enum class Framing { sized, chunked, until_close };

  /// The state that starts afresh with each request.
  struct Current {
    std::shared_ptr<Observer> observer;
    Body body = Body::untouched;
    Framing framing = Framing::sized;
    bool flush_wanted = false;
    bool keep_alive = false;
    bool complete = false;
  };

  void enter(Phase phase);
  void schedule();
  void advance();
  void take_head();
  void take_body();
  void end_exchange(bool complete);
  void after_response();
  void start_read();
  void start_write();
  void measure_delivery(Duration elapsed);

  const std::shared_ptr<Stream> stream_;
  const Duration stall_timeout_;
  const Hooks hooks_;

  Phase phase_ = Phase::head;
  Current current_;
  RequestParser parser_;
  InputBuffer input_;
  OutputQueue output_;
  bool scheduled_ = false;
  bool reading_ = false;
  bool writing_ = false;
  bool input_ended_ = false;

  std::int64_t written_ = 0;
  std::int64_t acknowledged_ = 0;
  Duration stalled_for_{};  ///< While the client had bytes to take and took none.
  Duration idle_for_{};     ///< In this phase, while it had none to take.
};

}  // namespace ptx::relay
