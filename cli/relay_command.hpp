// `ptx relay`.
#pragma once

#include "relay/server.hpp"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace ptx::cli {

/// `server` must outlive the parsing of `command`.
void declare_relay_flags(CLI::App& command, relay::ServerOptions& server);

/// Prints the relay's URL and serves until SIGINT or SIGTERM. Returns the exit status. Throws Error if it cannot start.
int run_relay(relay::ServerOptions options);

}  // namespace ptx::cli
