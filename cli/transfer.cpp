#include "cli/transfer.hpp"

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <utility>

#include "cli/commands.hpp"
#include "common/base/clock.hpp"
#include "common/base/text.hpp"
#include "common/platform/process.hpp"
#include "common/store/location.hpp"
#include "receiver/pipe/standard_output.hpp"

namespace ptx::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kUsage = 2;
constexpr int kGaveUp = 3;
constexpr int kIncomplete = 4;
constexpr int kSignalled = 128;
/// For a watch whose program has gone.
constexpr std::chrono::minutes kTimeToFinishAlone{5};

/// One run of the library, between the signal thread and the output.
class Transfer {
 public:
  Transfer(Arguments& arguments, Output& output) : arguments_(arguments), output_(output) {
    arguments.options().observer = {
        .on_overview =
            [this](const Overview& overview) {
              const std::lock_guard lock(mutex_);
              if (arguments_.send.code.empty()) fresh_code_ = overview.code;
              output_.overview(overview);
              begun_ = true;
            },
        .on_progress = [this](const Progress& progress) { show(&Output::progress, progress); },
        .on_file = [this](const FileReport& report) { show(&Output::file, report); },
        .on_ready = [this](const Checkpoint& checkpoint, Use use) { show(&Output::ready, checkpoint, use); },
        .on_coded_notice = [this](const Notice& notice) { show(&Output::notice, notice); }};
  }

  [[noreturn]] void run() {
    platform::stay_awake();
    platform::handle_interrupts([this](int signal) { interrupt(signal); });
    if (arguments_.takes_commands) std::thread([this] { follow_commands(); }).detach();
    try {
      for (const Notice& notice : arguments_.notices) show(&Output::notice, notice);
      const Result result = call_library();
      const int exit_code = result.problems.empty() ? 0 : kIncomplete;
      mutex_.lock();
      output_.result(result, exit_code);
      leave(exit_code);
    } catch (const Error& error) {
      mutex_.lock();
      fail(error);
    } catch (const std::exception& error) {
      mutex_.lock();
      fail(Error(ErrorKind::storage,
                 cat("the system ran short of memory or threads (", error.what(), "). ", how_to_resume())));
    }
  }

 private:
  template <typename Method, typename... Values>
  void show(Method method, const Values&... values) {
    const std::lock_guard lock(mutex_);
    (output_.*method)(values...);
  }

  Result call_library() {
    if (arguments_.command == Command::send) return send(arguments_.paths, arguments_.send);
    if (arguments_.command == Command::verify) return verify(arguments_.source, arguments_.receive);
    if (arguments_.command == Command::receive) return receive(arguments_.source, arguments_.receive);
    if (arguments_.command == Command::check) return check(arguments_.source, arguments_.receive);
    if (arguments_.command == Command::copy)
      return copy(arguments_.source, arguments_.destination,
                  {static_cast<const Options&>(arguments_.receive), arguments_.to_profile});
    if (arguments_.command == Command::prune) {
      const std::vector<Checkpoint> gone = prune(arguments_.source, arguments_.keep_last, arguments_.receive);
      show(&Output::pruned, gone);
      Result result;
      for (const Checkpoint& checkpoint : gone) result.bytes += checkpoint.bytes;
      return result;
    }
    const bool removes = arguments_.command == Command::rm;
    const Contents contents =
        removes ? remove(arguments_.source, arguments_.receive) : list(arguments_.source, arguments_.receive);
    if (removes) show(&Output::pruned, contents.checkpoints);
    if (!removes) show(&Output::contents, contents, arguments_.shows_files);
    Result result{.files = contents.files.size()};
    for (const ListedFile& file : contents.files) result.bytes += file.size;
    return result;
  }

  void follow_commands() {
    const Control& control = arguments_.options().control;
    for_each_line([&](std::string_view line) {
      try {
        const Instruction order = parse_order(line);
        if (const auto* ending = std::get_if<Ending>(&order))
          return *ending == Ending::finish ? control.finish() : cancel(SIGINT);
        while (!begun_) std::this_thread::sleep_for(10ms);
        control.saved(std::get<Saved>(order));
        show(&Output::answer, nullptr);
      } catch (const Error& error) {
        show(&Output::answer, &error);
      }
    });
    control.finish();
    std::this_thread::sleep_for(kTimeToFinishAlone);
    cancel(SIGTERM);
  }

  void interrupt(int signal) {
    // A preemption signals every process, and the trainer may yet save.
    if (arguments_.takes_commands && signal == SIGTERM) return;
    const Control& control = arguments_.options().control;
    if (arguments_.send.watch && !std::exchange(finishing_, true)) {
      control.finish();
      show(&Output::notice,
           Notice{Severity::note, NoticeCode::finishing, "finishing what is ready; interrupt again to stop at once"});
      return;
    }
    cancel(signal);
  }

  [[noreturn]] void cancel(int signal) {
    signal_ = signal;
    arguments_.options().control.cancel();
    // A read on a dead mount cannot be interrupted. Leaving in mid-write is safe: partial files are always rechecked.
    std::this_thread::sleep_for(700ms);
    if (!mutex_.try_lock_for(100ms)) std::_Exit(kSignalled + signal);
    fail(Error(ErrorKind::cancelled, "stopped"));
  }

  [[nodiscard]] std::string how_to_resume() const {
    if (receiver::means_standard_output(arguments_.receive.directory)) {
      return "What went to stdout is not whole. Run the same command again, which starts from the first byte";
    }
    if (ascii_lower(arguments_.source).starts_with("http") && !store::kind_of(arguments_.source))
      return "Run the same command again. It keeps its progress only where the server offers ranges";
    if (fresh_code_.empty()) return "Run the same command again to resume";
    return cat("To resume, run the same command with --code ", fresh_code_, "; the receiver keeps what it has");
  }

  /// With the mutex held, which it never gives back.
  [[noreturn]] void fail(const Error& error) {
    const bool resumable = error.kind() == ErrorKind::cancelled || error.kind() == ErrorKind::link;
    const int exit_code = error.kind() == ErrorKind::cancelled ? kSignalled + signal_ : exit_code_for(error);
    if (resumable) {
      output_.error(Resumable(error, how_to_resume()), exit_code);
    } else {
      output_.error(error, exit_code);
    }
    leave(exit_code);
  }

  /// Output is flushed as it is written, and the signal thread may still be using this object.
  [[noreturn]] static void leave(int exit_code) { std::_Exit(exit_code); }

  Arguments& arguments_;
  Output& output_;
  std::timed_mutex mutex_;
  std::string fresh_code_;  ///< Empty if the code was given, since no message repeats such a code.
  std::atomic<bool> begun_ = false;
  bool finishing_ = false;
  std::atomic<int> signal_ = 0;
};

}  // namespace

int exit_code_for(const Error& error) {
  if (error.kind() == ErrorKind::usage) return kUsage;
  return error.kind() == ErrorKind::link ? kGaveUp : kFailed;
}

void run_transfer(Arguments& arguments, Output& output) { Transfer(arguments, output).run(); }

}  // namespace ptx::cli
