#pragma once

#include <memory>
#include <string>

#include "cli/arguments.hpp"

namespace ptx::cli {

/// An error whose message ends with how to resume from a shell. A program that runs ptx has its own way.
class Resumable : public Error {
 public:
  Resumable(const Error& error, const std::string& advice)
      : Error(error.kind(), error.what() + (". " + advice), error.code()), cause(error.what()) {}

  std::string cause;  ///< The message without the advice.
};

/// How a transfer is shown. One call at a time.
class Output {
 public:
  virtual ~Output() = default;

  virtual void overview(const Overview& overview) = 0;
  virtual void progress(const Progress& progress) = 0;
  virtual void file(const FileReport& report) = 0;
  virtual void ready(const Checkpoint& checkpoint, Use use) = 0;
  virtual void contents(const Contents& contents, bool with_files) = 0;
  virtual void pruned(const std::vector<Checkpoint>& checkpoints) = 0;
  virtual void notice(const Notice& notice) = 0;
  /// Answers a command. `refusal` is null for a save that was taken.
  virtual void answer(const Error* /*refusal*/) {}
  virtual void result(const Result& result, int exit_code) = 0;
  virtual void error(const Error& error, int exit_code) = 0;
};

/// For people, on stderr. Only what a script might capture goes to stdout: the command, and a list of files.
std::unique_ptr<Output> make_text_output(const Arguments& arguments);
/// One event a line on stdout, or on stderr if stdout carries a file.
std::unique_ptr<Output> make_json_output(Verbosity verbosity, bool on_stderr = false);

}  // namespace ptx::cli
