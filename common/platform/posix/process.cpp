#include "common/platform/process.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <string>
#include <thread>

#include "common/base/clock.hpp"

namespace ptx::platform {

void prepare_process() {
  int descriptor = 0;
  do {
    descriptor = ::open("/dev/null", O_RDWR);
  } while (descriptor >= 0 && descriptor <= STDERR_FILENO);
  if (descriptor >= 0) ::close(descriptor);

  constexpr std::size_t kPlenty = 10240;  // The most that macOS grants.
  allow_open_files(kPlenty);
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
}

void allow_open_files(std::size_t count) {
  if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < count) {
    limit.rlim_cur = std::min<rlim_t>(limit.rlim_max, count);
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
}

std::vector<std::string> command_line(int argc, const char* const* argv) {
  return {argv + std::min(argc, 1), argv + argc};
}

void stay_awake() {
#ifdef __APPLE__
  posix_spawnattr_t attributes{};
  if (::posix_spawnattr_init(&attributes) != 0) return;
  // It inherits no pipe to hold open, and in a group of its own it outlasts the Ctrl-C that asks a watch to finish.
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_CLOEXEC_DEFAULT | POSIX_SPAWN_SETPGROUP);
  std::array<std::string, 4> words{"/usr/bin/caffeinate", "-i", "-w", std::to_string(::getpid())};
  const std::array<char*, 5> argv{words[0].data(), words[1].data(), words[2].data(), words[3].data(), nullptr};
  const std::array<char*, 1> no_environment{};
  pid_t child = 0;
  ::posix_spawn(&child, argv[0], nullptr, &attributes, argv.data(), no_environment.data());
  ::posix_spawnattr_destroy(&attributes);
#endif
}

void handle_interrupts(std::function<void(int signal)> handle) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // A shell starts background jobs with SIGINT ignored, and some systems then never deliver it to sigwait().
  for (const int signal : {SIGINT, SIGTERM}) std::ignore = std::signal(signal, SIG_DFL);

  std::thread([signals, handle = std::move(handle)] {
    constexpr Duration kEcho = 50ms;
    int last_signal = 0;
    Instant last_at;
    for (int signal = 0; sigwait(&signals, &signal) == 0; last_signal = signal) {
      const Instant now = std::chrono::steady_clock::now();
      if (signal != last_signal || now - last_at > kEcho) handle(signal);
      last_at = now;
    }
  }).detach();
}

}  // namespace ptx::platform
