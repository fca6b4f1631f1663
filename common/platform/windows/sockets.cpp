#include "common/platform/sockets.hpp"

#include <winsock2.h>
// After winsock2.h.
#include <mstcpip.h>
#include <ws2tcpip.h>

#include <array>

namespace ptx::platform {
namespace {

template <typename Value>
void set_option(SocketHandle socket, int level, int name, const Value& value) {
  ::setsockopt(socket, level, name, reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

bool listener_reuses_address() { return false; }

void tune_accepted_socket(SocketHandle socket) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  // Windows sends ten probes.
  tcp_keepalive probes{.onoff = 1, .keepalivetime = 20'000, .keepaliveinterval = 4'000};
  DWORD returned = 0;
  ::WSAIoctl(socket, SIO_KEEPALIVE_VALS, &probes, sizeof probes, nullptr, 0, &returned, nullptr, nullptr);
}

void limit_unsent_bytes(SocketHandle /*socket*/, int /*bytes*/) {}

void set_reset_on_close(SocketHandle socket, bool reset) {
  set_option(socket, SOL_SOCKET, SO_LINGER, linger{.l_onoff = static_cast<u_short>(reset), .l_linger = 0});
}

std::size_t unacknowledged_bytes(SocketHandle /*socket*/) { return 0; }

bool is_broken(SocketHandle socket) {
  WSAPOLLFD request{.fd = socket, .events = POLLWRNORM};
  return ::WSAPoll(&request, 1, 0) > 0 && (request.revents & (POLLERR | POLLNVAL)) != 0;
}

std::string port_of(const sockaddr& address, std::size_t size) {
  std::array<char, NI_MAXSERV> port{};
  const int error =
      ::getnameinfo(&address, static_cast<socklen_t>(size), nullptr, 0, port.data(), NI_MAXSERV, NI_NUMERICSERV);
  return error == 0 ? port.data() : "";
}

}  // namespace ptx::platform
