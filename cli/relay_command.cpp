#include "cli/relay_command.hpp"

#include <CLI/CLI.hpp>
#include <csignal>

#include "common/base/text.hpp"
#include "common/platform/process.hpp"
#include "common/platform/terminal.hpp"

namespace ptx::cli {
namespace {

constexpr std::int64_t kMaxConnections = 1'000'000;
/// For the listener, the event loop, and connections that are being refused.
constexpr std::size_t kSpareDescriptors = 100;

void declare_timeout(CLI::App& command, const std::string& flag, relay::Duration& timeout, const std::string& help) {
  const auto store = [flag, &timeout](const double& seconds) {
    const bool valid = seconds > 0 && seconds <= 1e9;
    if (!valid) throw CLI::ValidationError(flag, "give a number of seconds above 0 and at most 1000000000");
    timeout = std::chrono::ceil<relay::Duration>(std::chrono::duration<double>(seconds));
  };
  const auto standard = std::chrono::duration_cast<std::chrono::seconds>(timeout).count();
  command.add_option_function<double>(flag, store, cat(help, " (default ", standard, ")"))->type_name("SEC");
}

}  // namespace

void declare_relay_flags(CLI::App& command, relay::ServerOptions& server) {
  command
      .add_option("--listen", server.listen,
                  cat("Where to listen; port 0 takes a free one (default ", server.listen, ")"))
      ->type_name("HOST:PORT");
  // An unset shell variable must not turn TLS off.
  const auto named = [](const std::string& file) { return std::string(file.empty() ? "give a file" : ""); };
  command.add_option("--tls-cert", server.tls_cert, "Serve HTTPS with this PEM certificate chain")
      ->type_name("FILE")
      ->check(named);
  command.add_option("--tls-key", server.tls_key, "The certificate's PEM key")->type_name("FILE")->check(named);

  const auto store_connections = [&server](const std::int64_t& count) {
    if (count < 2 || count > kMaxConnections) {
      throw CLI::ValidationError("--max-connections", cat("give a number from 2 to ", kMaxConnections));
    }
    server.limits.max_connections = static_cast<std::size_t>(count);
  };
  command
      .add_option_function<std::int64_t>(
          "--max-connections", store_connections,
          cat("Refuse clients beyond this many (default ", server.limits.max_connections, ")"))
      ->type_name("N");
  declare_timeout(command, "--stall-timeout", server.limits.stall_timeout,
                  "Drop a client that holds up a transfer for this long");
  declare_timeout(command, "--wait-timeout", server.limits.wait_timeout,
                  "Drop a client that waits this long for the other side");
}

int run_relay(relay::ServerOptions options) {
  // If the limit stays low, the relay reports running out when it does.
  platform::allow_open_files(options.limits.max_connections + kSpareDescriptors);

  options.stop_signals = {SIGINT, SIGTERM};
  options.on_notice = [](const std::string& text) { platform::write_err(cat("ptx relay: ", text, '\n')); };
  relay::Server server(std::move(options));

  platform::write_out(server.url() + '\n');
  platform::write_err("ptx relay: listening; pass this URL to ptx as --server. Stop with Ctrl-C.\n");
  return 128 + server.run();
}

}  // namespace ptx::cli
