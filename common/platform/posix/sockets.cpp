#include "common/platform/sockets.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>

namespace ptx::platform {
namespace {

#ifdef __APPLE__
constexpr int kKeepAliveIdleOption = TCP_KEEPALIVE;
#else
constexpr int kKeepAliveIdleOption = TCP_KEEPIDLE;
#endif

void set_option(SocketHandle socket, int level, int name, int value) {
  ::setsockopt(static_cast<int>(socket), level, name, &value, sizeof value);
}

}  // namespace

bool listener_reuses_address() { return true; }

void tune_accepted_socket(SocketHandle socket) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  limit_unsent_bytes(socket, 512 * 1024);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, kKeepAliveIdleOption, 20);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 4);
}

void limit_unsent_bytes(SocketHandle socket, int bytes) { set_option(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, bytes); }

void set_reset_on_close(SocketHandle socket, bool reset) {
  const linger value{.l_onoff = reset ? 1 : 0, .l_linger = 0};
  ::setsockopt(static_cast<int>(socket), SOL_SOCKET, SO_LINGER, &value, sizeof value);
}

std::size_t unacknowledged_bytes(SocketHandle socket) {
  int bytes = 0;
#ifdef __APPLE__
  socklen_t size = sizeof bytes;
  ::getsockopt(static_cast<int>(socket), SOL_SOCKET, SO_NWRITE, &bytes, &size);
#else
  ::ioctl(static_cast<int>(socket), TIOCOUTQ, &bytes);
#endif
  return static_cast<std::size_t>(bytes);
}

bool is_broken(SocketHandle socket) {
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  return ::getpeername(static_cast<int>(socket), reinterpret_cast<sockaddr*>(&peer), &size) != 0;
}

std::string port_of(const sockaddr& address, std::size_t size) {
  std::array<char, NI_MAXSERV> port{};
  const int error =
      ::getnameinfo(&address, static_cast<socklen_t>(size), nullptr, 0, port.data(), port.size(), NI_NUMERICSERV);
  return error == 0 ? port.data() : "";
}

}  // namespace ptx::platform
