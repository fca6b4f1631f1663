// Defined in a header, for server.cpp alone, so that Boost.Asio is compiled only once.
#pragma once

#include <algorithm>
#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <memory>
#include <optional>
#include <utility>

#include "common/platform/sockets.hpp"
#include "relay/stream.hpp"

namespace ptx::relay {

/// Naming the executor spares Asio's type-erased one, which is slower to compile and to run.
using Socket = boost::asio::basic_stream_socket<boost::asio::ip::tcp, boost::asio::io_context::executor_type>;

class SocketStream final : public Stream, public std::enable_shared_from_this<SocketStream> {
 public:
  /// Speaks TLS if given a context. The handshake is part of the first read.
  SocketStream(Socket socket, boost::asio::ssl::context* tls) : socket_(std::move(socket)) {
    platform::tune_accepted_socket(socket_.native_handle());
    if (tls != nullptr) tls_.emplace(socket_, *tls);
  }

  void read_some(MutableByteView into, Done done) override {
    const boost::asio::mutable_buffer buffer(into.data(), into.size());
    if (!tls_) {
      socket_.async_read_some(buffer, Completion{std::move(done)});
    } else if (std::exchange(handshake_begun_, true)) {
      tls_->async_read_some(buffer, Completion{std::move(done)});
    } else {
      auto then_read = [self = shared_from_this(), into, done = std::move(done)](const ErrorCode& error) {
        error ? done(0) : self->read_some(into, done);
      };
      tls_->async_handshake(boost::asio::ssl::stream_base::server, std::move(then_read));
    }
  }

  void write_some(const Gather& from, Done done) override {
    std::array<boost::asio::const_buffer, std::tuple_size_v<Gather>> buffers;
    std::ranges::transform(from, buffers.begin(),
                           [](ByteView bytes) { return boost::asio::const_buffer(bytes.data(), bytes.size()); });
    if (tls_) {
      tls_->async_write_some(buffers, Completion{std::move(done)});
    } else {
      socket_.async_write_some(buffers, Completion{std::move(done)});
    }
  }

  void defer(std::function<void()> work) override { boost::asio::post(socket_.get_executor(), std::move(work)); }

  void end_output(bool orderly) override {
    if (tls_ && orderly) {
      tls_->async_shutdown([self = shared_from_this()](const ErrorCode& /*error*/) {});
    } else {
      ErrorCode ignored;
      socket_.shutdown(Socket::shutdown_send, ignored);  // NOLINT(bugprone-unused-return-value): a copy of `ignored`.
    }
  }

  void close() override {
    ErrorCode ignored;
    socket_.close(ignored);  // NOLINT(bugprone-unused-return-value): a copy of `ignored`.
  }

  void reset_on_close(bool reset) override { platform::set_reset_on_close(socket_.native_handle(), reset); }
  std::size_t unacknowledged() override { return platform::unacknowledged_bytes(socket_.native_handle()); }

  bool broken() override { return platform::is_broken(socket_.native_handle()); }

 private:
  using ErrorCode = boost::system::error_code;

  /// One handler type for every read and write keeps the number of Asio's instantiations down.
  struct Completion {
    void operator()(const ErrorCode& error, std::size_t size) const { done(error ? 0 : size); }
    Done done;
  };

  Socket socket_;
  std::optional<boost::asio::ssl::stream<Socket&>> tls_;
  bool handshake_begun_ = false;
};

}  // namespace ptx::relay
