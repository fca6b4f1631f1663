#include <algorithm>
#include <span>

#include "cli/process.hpp"
#include "cli/terminal.hpp"
#include "cli/transfer.hpp"
#include "receiver/pipe/standard_output.hpp"

namespace ptx::cli {
namespace {

/// Looks at the raw words, so that even a command line that does not parse gets its error as JSON.
bool asks_for_json(std::span<const char* const> words) {
  const auto flags_end = std::find(words.begin(), words.end(), std::string_view("--"));
  return std::find(words.begin(), flags_end, std::string_view("--json")) != flags_end;
}

std::unique_ptr<Output> output_for(const Arguments& arguments) {
  if (!arguments.json) return make_text_output(arguments);
  return make_json_output(arguments.verbosity, receiver::means_standard_output(arguments.receive.directory));
}

int run(int argc, const char* const* argv) {
  prepare_process();
  try {
    Arguments arguments = parse_arguments(argc, argv);
    switch (arguments.command) {
      case Command::help:
        write_out(arguments.help);
        return 0;
      case Command::code:
        write_out(make_code() + '\n');
        return 0;
      case Command::relay:
        return arguments.run_relay();
      default:
        run_transfer(arguments, *output_for(arguments));
    }
  } catch (const Error& error) {
    const bool json = asks_for_json({argv, static_cast<std::size_t>(argc)});
    (json ? make_json_output(Verbosity::normal) : make_text_output({}))->error(error, exit_code_for(error));
    return exit_code_for(error);
  }
}

}  // namespace
}  // namespace ptx::cli

// NOLINTNEXTLINE(bugprone-exception-escape): only std::bad_alloc can, before any work has begun
int main(int argc, char** argv) { return ptx::cli::run(argc, argv); }
