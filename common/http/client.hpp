// HTTP/1.1 over libcurl. A failed or silent connection throws ErrorKind::link; any status is an answer, not an error.
// Messages never hold a URL's path or query, which may be secret. Redirects are not followed.
#pragma once

#include <memory>

#include "common/http/context.hpp"
#include "common/http/message.hpp"

namespace ptx::http {

/// Runs calls on connections that it borrows from the context for as long as it lasts. One thread at a time. Every wait
/// ends with ErrorKind::cancelled as soon as `stop` is requested.
class Client {
 public:
  Client(Context& context, const Stop& stop);
  ~Client();

  /// Runs a whole call.
  Response perform(Request request);
  /// Moves all of this client's calls along, and waits up to `most` if none has anything to do.
  void poll(Duration most = 100ms);

 private:
  friend class Call;
  struct State;
  std::unique_ptr<State> state_;
};

/// A request under way. Destroying it unfinished closes its connection.
class Call {
 public:
  /// Waits its turn, if the server has said that it is too busy.
  Call(Client& client, Request request);
  ~Call();

  /// For a streamed body: blocks until the connection has taken `bytes`. Returns false if the response ended first.
  [[nodiscard]] bool write(ByteView bytes);
  void end_body();

  /// Blocks until the response is complete.
  const Response& wait();
  /// Whether the response is complete. Throws if the call failed.
  [[nodiscard]] bool finished() const;
  /// What has arrived so far.
  [[nodiscard]] const Response& response() const;

  /// How long no byte has moved either way, apart from time spent in Request::on_body.
  [[nodiscard]] Duration silence() const;
  /// Throws if the silence has outlasted the patience that the call began with.
  void check_stall() const;

 private:
  friend class Client;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ptx::http
