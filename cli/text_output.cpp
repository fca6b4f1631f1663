#include <algorithm>
#include <set>
#include <utility>

#include "cli/contents.hpp"
#include "cli/output.hpp"
#include "cli/progress_line.hpp"
#include "cli/words.hpp"
#include "common/base/clock.hpp"
#include "common/base/text.hpp"
#include "common/model/listing.hpp"
#include "common/platform/terminal.hpp"

namespace ptx::cli {
namespace {

constexpr Duration kLogInterval = 10s;
constexpr std::size_t kLogWidth = 400;

std::string files_and_size(std::uint64_t files, std::uint64_t bytes) {
  return cat(count_of(files, "file"), ", ", format_size(bytes));
}

/// For a dry run. Only the reason tells a replacement from a clash that even --overwrite leaves alone.
bool would_move(const FileReport& report) {
  return report.status == FileStatus::missing || report.code == Reason::would_replace;
}

class TextOutput final : public Output {
 public:
  explicit TextOutput(const Arguments& arguments)
      : command_(arguments.command),
        verbosity_(arguments.verbosity),
        lists_files_(arguments.lists_files()),
        watching_(arguments.send.watch.has_value()),
        code_was_given_(!arguments.send.code.empty()) {}

  void overview(const Overview& overview) override {
    // A receiver that follows a watch may begin with nothing to announce.
    if ((command_ != Command::send && overview.files == 0) || std::exchange(introduced_, true)) return;
    if (!quiet() && !lists_files_) {
      const std::string what = files_and_size(overview.files, overview.bytes);
      const char* next = overview.command.empty() ? "" : " On the other machine, run:\n";
      say(watching_ ? cat("Watching, with ", what, " ready so far.", next)
                    : cat(by_route("Sending ", "Copying ", "Receiving "), what, ".", next));
    }
    if (overview.command.empty() || lists_files_) return;
    clear_progress();
    // A code that was given may also be a sealed store's key, and this line is what people hand on.
    std::string command = overview.command;
    if (code_was_given_) command.replace(command.find(overview.code), overview.code.size(), "YOUR-CODE");
    platform::write_out(printable(command) + '\n');
    if (quiet()) return;
    say("");
    if (code_was_given_) {
      say("YOUR-CODE is the code that you gave. For someone else, get a fresh one: send without --code and with "
          "PTX_CODE unset.");
    }
  }

  void progress(const Progress& progress) override {
    if (quiet()) return;
    if (on_terminal_) {
      // In a notebook a carriage return wipes the line at once, so it goes before the text.
      const std::string line = progress_line(progress, platform::err_width());
      if (line == shown_) return;
      const std::size_t leftover = columns_of(shown_) - std::min(columns_of(shown_), columns_of(line));
      platform::write_err(cat('\r', line, std::string(leftover, ' ')));
      shown_ = line;
      return;
    }
    const Instant now = std::chrono::steady_clock::now();
    const bool new_trouble = progress.activity == Activity::reconnecting && progress.reason != logged_reason_;
    if (now - logged_at_ < (new_trouble ? 1s : kLogInterval)) return;
    logged_at_ = now;
    logged_reason_ = progress.reason;
    say(progress_line(progress, kLogWidth));
  }

  void file(const FileReport& report) override {
    const bool good = report.status == FileStatus::delivered || report.status == FileStatus::identical;
    const std::string path = printable(report.path);
    const std::string reason = report.reason.empty() ? "" : ": " + report.reason;
    if (good && verbosity_ != Verbosity::verbose) return;
    if (!good && report.status != FileStatus::removed) named_.insert(report.path);
    if (command_ == Command::check) {
      clear_progress();
      platform::write_out(cat(path, good ? ": sound" : reason, '\n'));
    } else if (lists_files_) {
      const bool to_send =
          (command_ == Command::send || command_ == Command::copy) && report.status == FileStatus::missing;
      const std::string status(to_send ? "to send" : word_for(report.status));
      const std::string size = format_size(report.size);
      if (would_move(report)) moving_.add({.size = report.size});
      clear_progress();
      platform::write_out(
          cat(status, std::string(21 - status.size() - size.size(), ' '), size, "  ", path, reason, '\n'));
    } else if (good || report.status == FileStatus::removed) {
      say(cat(word_for(report.status), ' ', path, reason));
    } else {
      say(cat("not delivered: ", path, reason));
    }
  }

  void ready(const Checkpoint& checkpoint, Use use) override {
    const bool stands_out = checkpoint.latest || checkpoint.best || !checkpoint.step;
    if (quiet() || (!stands_out && verbosity_ != Verbosity::verbose)) return;
    say(cat(use == Use::loading ? "ready to load: " : "ready to resume from: ", printable(checkpoint.path)));
  }

  void contents(const Contents& contents, bool with_files) override {
    clear_progress();
    platform::write_out(with_files ? file_table(contents) : checkpoint_table(contents));
    if (command_ == Command::ls && !with_files) platform::write_out(run_table(contents));
    for (const FileReport& problem : contents.problems)
      say(cat("warning: ", printable(problem.path), ": ", problem.reason));
    checkpoints_listed_ = contents.checkpoints.size();
  }

  void pruned(const std::vector<Checkpoint>& checkpoints) override { contents({checkpoints}, false); }

  void notice(const Notice& notice) override {
    const Severity severity = notice.severity;
    const bool wanted =
        severity == Severity::warning || verbosity_ == Verbosity::verbose || (severity == Severity::note && !quiet());
    if (wanted) say(cat(severity == Severity::warning ? "warning: " : "note: ", notice.text));
  }

  void result(const Result& result, int /*exit_code*/) override {
    for (const FileReport& problem : result.problems) {
      if (!named_.contains(problem.path)) file(problem);
    }
    clear_progress();
    if (quiet()) return;
    say(summary(result));
    if (!result.sha256.empty()) say("SHA-256: " + result.sha256);
  }

  void error(const Error& error, int /*exit_code*/) override { say(cat("ptx: ", error.what())); }

 private:
  [[nodiscard]] bool quiet() const { return verbosity_ == Verbosity::quiet; }

  [[nodiscard]] const char* by_route(const char* sending, const char* copying, const char* receiving) const {
    if (command_ == Command::copy) return copying;
    return command_ == Command::send ? sending : receiving;
  }

  [[nodiscard]] std::string summary(const Result& result) const {
    const std::string what = files_and_size(result.files, result.bytes);
    const std::string problems = count_of(result.problems.size(), "problem");
    if (command_ == Command::ls) {
      return cat(count_of(checkpoints_listed_, "checkpoint"), "; ", what, " in all.");
    }
    if (command_ == Command::prune) {
      if (checkpoints_listed_ == 0)
        return "There is nothing to prune. Names other than checkpoint-N need --checkpoints GLOB.";
      return cat(lists_files_ ? "Would delete " : "Deleted ", count_of(checkpoints_listed_, "checkpoint"), ", ",
                 format_size(result.bytes), '.');
    }
    if (command_ == Command::rm) return cat(lists_files_ ? "Would delete " : "Deleted ", what, '.');
    if (command_ == Command::check) {
      return result.problems.empty() ? cat("Checked ", what, ": every byte is as it was recorded.")
                                     : cat("Found ", problems, "; ", what, " are as they were recorded.");
    }
    if (command_ == Command::verify) {
      return result.problems.empty() ? cat("Verified ", what, ": the copy is identical.")
                                     : cat("The copy is not identical: ", problems, "; ", what, " match.");
    }
    if (lists_files_) {
      return cat("Dry run: of ", what, ", ", files_and_size(moving_.files, moving_.bytes), " would move.");
    }
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(result.elapsed);
    return cat(by_route("Sent ", "Copied ", "Received "), what, " in ", format_duration(seconds), ": ",
               format_size(result.bytes_moved), " moved, ", format_size(result.bytes_reused), " reused, ",
               format_size(result.bytes_repaired), " repaired.",
               result.problems.empty() ? "" : cat("\nIncomplete: ", problems, ", named above."));
  }

  void clear_progress() {
    if (!shown_.empty()) platform::write_err(cat('\r', std::string(columns_of(std::exchange(shown_, "")), ' '), '\r'));
  }

  void say(const std::string& text) {
    clear_progress();
    platform::write_err(text + '\n');
  }

  const Command command_;
  const Verbosity verbosity_;
  const bool lists_files_;
  const bool watching_;
  const bool code_was_given_;
  const bool on_terminal_ = platform::err_is_terminal();
  bool introduced_ = false;
  std::string shown_;
  Instant logged_at_ = std::chrono::steady_clock::now();
  std::string logged_reason_;
  std::set<std::string> named_;
  Tally moving_;
  std::size_t checkpoints_listed_ = 0;
};

}  // namespace

std::unique_ptr<Output> make_text_output(const Arguments& arguments) { return std::make_unique<TextOutput>(arguments); }

}  // namespace ptx::cli
