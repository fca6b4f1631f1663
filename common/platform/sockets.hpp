// The socket calls that Boost.Asio and libcurl lack. Failures are ignored: these calls fail only on a connection that
// has ended, which its next read or write reports.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

struct sockaddr;  // NOLINT(readability-identifier-naming)

namespace ptx::platform {

/// Holds a descriptor, or a SOCKET of Windows.
using SocketHandle = std::uintptr_t;

/// Whether a listener needs SO_REUSEADDR to take a port that was closed a moment ago. On Windows that option would let
/// it take one that is in use.
bool listener_reuses_address();

/// Sends small writes at once, keeps little unsent data in the kernel, and gives up on a silent host after a minute.
void tune_accepted_socket(SocketHandle socket);
/// Windows sizes its own buffer to the link, so there this does nothing.
void limit_unsent_bytes(SocketHandle socket, int bytes);

/// Sets whether closing, or the death of this process, resets the connection and discards unsent bytes.
void set_reset_on_close(SocketHandle socket, bool reset);
/// Bytes written that the peer's machine has yet to acknowledge. Windows does not say, and gives 0.
std::size_t unacknowledged_bytes(SocketHandle socket);
/// Whether the connection has been reset or has timed out.
bool is_broken(SocketHandle socket);

/// In decimal. Empty for an address that has none.
std::string port_of(const sockaddr& address, std::size_t size);

}  // namespace ptx::platform
