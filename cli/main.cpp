#include <algorithm>
#include <cerrno>

#include "cli/transfer.hpp"
#include "common/fs/file.hpp"
#include "common/fs/wildcards.hpp"
#include "common/platform/environment.hpp"
#include "common/platform/paths.hpp"
#include "common/platform/process.hpp"
#include "common/platform/terminal.hpp"
#include "receiver/pipe/standard_output.hpp"

namespace ptx::cli {
namespace {

/// What cannot be examined counts as there, so that the transfer gets to say why.
bool exists(const std::string& path) {
  try {
    return fs::status_of(path).has_value();
  } catch (const fs::SystemError& error) {
    return error.number() != ENAMETOOLONG;
  }
}

/// Looks at the raw words, so that even a command line that does not parse gets its error as JSON.
bool asks_for_json(const Words& words) {
  const auto flags_end = std::find(words.begin(), words.end(), std::string_view("--"));
  return std::find(words.begin(), flags_end, std::string_view("--json")) != flags_end;
}

std::unique_ptr<Output> output_for(const Arguments& arguments) {
  if (!arguments.json) return make_text_output(arguments);
  return make_json_output(arguments.verbosity, receiver::means_standard_output(arguments.receive.directory));
}

int run(const Words& typed) {
  platform::prepare_process();
  try {
    const Surroundings here{platform::home_folder(), exists, platform::path_from_user, fs::expand_wildcards};
    Arguments arguments = parse_arguments(typed, here);
    switch (arguments.command) {
      case Command::help:
        platform::write_out(arguments.help);
        return 0;
      case Command::code:
        platform::write_out(make_code() + '\n');
        return 0;
      case Command::relay:
        return arguments.run_relay();
      default:
        run_transfer(arguments, *output_for(arguments));
    }
  } catch (const Error& error) {
    const bool json = asks_for_json(typed);
    (json ? make_json_output(Verbosity::normal) : make_text_output({}))->error(error, exit_code_for(error));
    return exit_code_for(error);
  }
}

}  // namespace
}  // namespace ptx::cli

// NOLINTNEXTLINE(bugprone-exception-escape): only std::bad_alloc can, before any work has begun
int main(int argc, char** argv) { return ptx::cli::run(ptx::platform::command_line(argc, argv)); }
