#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/typing/typing.hpp"
#include "ptx/ptx.hpp"

namespace ptx::cli {

enum class Command { help, send, receive, verify, ls, check, copy, prune, rm, code, relay };
enum class Verbosity { quiet, normal, verbose };

struct Arguments {
  Command command = Command::help;
  std::string help;  ///< The text that --help or --version asked for.
  std::vector<std::string> paths;
  std::string source;
  std::string destination;  ///< For copy.
  std::string to_profile;   ///< Likewise.
  SendOptions send;
  ReceiveOptions receive;
  std::function<int()> run_relay;
  bool shows_files = false;     ///< For ls.
  unsigned keep_last = 0;       ///< For prune.
  bool takes_commands = false;  ///< For a watch.
  bool json = false;
  Verbosity verbosity = Verbosity::normal;
  Notices notices;  ///< About the command line itself.

  [[nodiscard]] Options& options() { return command == Command::send ? static_cast<Options&>(send) : receive; }
  /// Whether the point of the command is its list of files.
  [[nodiscard]] bool lists_files() const {
    return command == Command::verify || command == Command::check || send.dry_run || receive.dry_run;
  }
};

/// Reads the words after "ptx". Throws ErrorKind::usage, with a message that holds no secret.
Arguments parse_arguments(const Words& words, const Surroundings& here = {});

}  // namespace ptx::cli
