#pragma once

#include <mutex>

#include "common/base/thread_group.hpp"
#include "common/piping/relay.hpp"
#include "common/wire/reply.hpp"
#include "sender/piping/responder.hpp"

namespace ptx::sender {

/// One reply on its way through a relay. While a slow disk holds the responder up, a second thread sends what is
/// waiting and keeps the receiver from taking the silence for a stall.
class ReplyPipe final : public Outlet {
 public:
  /// Blocks until the receiver is at the other end. Throws ErrorKind::link if it does not come.
  ReplyPipe(piping::Relay& relay, http::Client& client, const wire::Request& request, const Stop& stop);

  void send(const wire::Frame& frame) override;
  /// Sends the End, and waits for the relay to pass everything on.
  void finish();

  /// Requested if the pipe breaks while the responder is not sending.
  [[nodiscard]] const Stop& stop() { return pulse_.stop(); }

 private:
  void await_receiver(http::Client& client);
  void keep_alive(Duration interval);
  void flush();

  Session& session_;
  const Stop& stop_;
  const bool carries_payload_;
  std::mutex mutex_;
  http::Call call_;
  wire::ReplyWriter writer_;
  Instant flushed_at_;
  ThreadGroup pulse_;
};

}  // namespace ptx::sender
