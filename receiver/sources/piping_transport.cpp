#include "receiver/sources/piping_transport.hpp"

#include <algorithm>

#include "common/base/retry.hpp"

namespace ptx::receiver {
namespace {

constexpr const char* kNoSender = "for the sender";
constexpr const char* kNoAnswer = "the sender did not answer";

unsigned other_than(unsigned door) { return (door + 1) % piping::kDoors; }

}  // namespace

/// A relay lets one PUT wait at a path, so only the holder of a door's turn may knock there.
class PipingTransport::Turn {
 public:
  Turn(PipingTransport& transport, const Stop& stop) : transport_(transport) {
    std::unique_lock lock(transport_.mutex_);
    const auto is_free = [&] { return !transport_.door_in_use_[transport_.door_]; };
    while (!transport_.door_freed_.wait_for(lock, 100ms, is_free)) stop.check();
    door_ = transport_.door_;
    transport_.door_in_use_[door_] = true;
    // The sender needs a round trip or more to open this door again.
    if (transport_.both_doors_work_) transport_.door_ = other_than(door_);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    const std::lock_guard lock(transport_.mutex_);
    transport_.door_in_use_[door_] = false;
    transport_.door_freed_.notify_all();
  }

  [[nodiscard]] unsigned door() const { return door_; }

 private:
  PipingTransport& transport_;
  unsigned door_ = 0;
};

class PipingTransport::PipingLine final : public Line {
 public:
  PipingLine(PipingTransport& transport, const Stop& stop)
      : transport_(transport), session_(transport.relay_.session()), stop_(stop) {}

  void exchange(const wire::RequestId& id, const std::string& sealed_request, const Sink& sink) override {
    std::optional<Turn> turn(std::in_place, transport_, stop_);
    const unsigned door = turn->door();
    answered_ = satisfied_ = false;
    try {
      http::Client client(transport_.relay_.http(), stop_);
      // The knock gets the connection that is open already, if there is one, since the reply must wait for it.
      const http::Call knock(client, piping::message_to(transport_.relay_.door_url(door), sealed_request));
      const http::Call reply(
          client, {.url = transport_.relay_.reply_url(id), .on_body = feeding(sink, turn), .may_wait = true});
      await_delivery(client, knock, reply);
      turn.reset();
      await_answer(client, reply);
      read_reply(client, reply);
      piping::linger(client, knock, session_.clock(), 100ms);
      failures_ = 0;
      transport_.is_known_relay_ = transport_.is_known_relay_ || satisfied_;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::link) throw;
      // A reply proves as much as a probe, which would cost two round trips.
      if (!transport_.is_known_relay_.exchange(true)) transport_.relay_.probe();
      if (!answered_) transport_.avoid(door);
      failures_ = answered_ ? 1 : failures_ + 1;
      throw;
    }
  }

 private:
  std::function<void(const http::Response&, ByteView)> feeding(const Sink& sink, std::optional<Turn>& turn) {
    return [this, &sink, &turn](const http::Response& response, ByteView bytes) {
      piping::require_relay_answer(response);
      answered_ = true;
      turn.reset();  // The sink may wait for another line, which may be waiting for this door.
      satisfied_ = satisfied_ || sink(bytes);
    };
  }

  void await_delivery(http::Client& client, const http::Call& knock, const http::Call& reply) {
    const Duration stall = session_.patience().usual();
    while (!answered_ && !knock.finished()) {
      if (reply.finished()) return;
      if (knock.response().status != 0) {
        piping::require_relay_answer(knock.response());
        if (knock.silence() > stall) throw PeerAbsent(Reason::awaiting_sender, kNoSender);
        if (knock.silence() > std::min<Duration>(stall / 2, 2s))
          session_.meter().hold_up(Activity::waiting, {Reason::awaiting_sender, kNoSender});
      } else {
        knock.check_stall();
      }
      client.poll();
    }
    if (!answered_) piping::require_relay_answer(knock.response());
  }

  void await_answer(http::Client& client, const http::Call& reply) {
    Patience& replies = transport_.replies_;
    // Right after a stall the door may still hold the sender's dead GET, which swallows one request.
    const Duration limit =
        failures_ == 1 ? std::max(session_.stall_timeout() / 4, 2 * replies.slowest()) : replies.limit();
    const Instant delivered_at = session_.clock().now();
    while (!answered_ && !reply.finished()) {
      const Duration waited = session_.clock().now() - delivered_at;
      if (waited > limit + session_.patience().slowest()) {
        replies.note_no_answer(limit);
        throw Error(ErrorKind::link, kNoAnswer);
      }
      if (waited > session_.stall_timeout())
        session_.meter().hold_up(Activity::reconnecting, {Reason::link_failed, kNoAnswer});
      client.poll();
    }
    if (answered_) replies.note_answer(session_.clock().now() - delivered_at);
  }

  void read_reply(http::Client& client, const http::Call& reply) {
    while (!satisfied_ && !reply.finished()) {
      // The sender's own link may be the slower one.
      if (reply.silence() > transport_.replies_.usual()) reply.check_stall();
      if (reply.silence() > session_.stall_timeout())
        session_.meter().hold_up(Activity::reconnecting, {Reason::link_failed, kNoAnswer});
      client.poll();
    }
    if (!satisfied_) piping::require_relay_answer(reply.response());
    piping::linger(client, reply, session_.clock(), std::min<Duration>(session_.stall_timeout(), 1s));
  }

  PipingTransport& transport_;
  Session& session_;
  const Stop& stop_;
  bool answered_ = false;
  bool satisfied_ = false;
  unsigned failures_ = 0;
};

void PipingTransport::avoid(unsigned door) {
  const std::lock_guard lock(mutex_);
  both_doors_work_ = false;
  door_ = other_than(door);
}

std::unique_ptr<Transport::Line> PipingTransport::open(const Stop& stop) {
  return std::make_unique<PipingLine>(*this, stop);
}

}  // namespace ptx::receiver
