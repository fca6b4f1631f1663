#include "common/platform/subprocess.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <vector>

#include "common/fs/file.hpp"

extern char** environ;

namespace ptx::platform {
namespace {

/// Starts it in a process group of its own, with nothing to read and `output` as its stdout.
std::optional<pid_t> spawn(std::vector<std::string> words, const fs::File& output) {
  std::vector<char*> argv(words.size() + 1);
  std::transform(words.begin(), words.end(), argv.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int error = posix_spawnp(&child, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error == 0 ? std::optional(child) : std::nullopt;
}

/// Returns nothing unless the pipe ends in good time.
std::optional<std::string> read_to_end(const fs::File& pipe, Duration patience, std::size_t most_bytes,
                                       const Stop& stop) {
  const Instant deadline = std::chrono::steady_clock::now() + patience;
  std::string text;
  while (!stop.requested() && std::chrono::steady_clock::now() < deadline && text.size() < most_bytes) {
    pollfd readable{.fd = pipe.descriptor(), .events = POLLIN};
    if (::poll(&readable, 1, 100) <= 0) continue;
    std::array<char, kKiB> buffer{};
    const ssize_t size = ::read(pipe.descriptor(), buffer.data(), buffer.size());
    if (size == 0) return text;
    if (size > 0) text.append(buffer.data(), size);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> output_of(const std::string& command, Duration patience, std::size_t most_bytes,
                                     const Stop& stop) {
  std::array<int, 2> ends{};
  if (::pipe(ends.data()) != 0) throw fs::SystemError(errno, "run", "a command");
  for (const int end : ends) ::fcntl(end, F_SETFD, FD_CLOEXEC);
  const fs::File input(ends[0], "a command");
  const std::optional<pid_t> child = spawn({"/bin/sh", "-c", command}, fs::File(ends[1], "a command"));
  if (!child) return std::nullopt;

  std::optional<std::string> output = read_to_end(input, patience, most_bytes, stop);
  if (!output) ::kill(-*child, SIGKILL);
  int status = 0;
  while (::waitpid(*child, &status, 0) < 0 && errno == EINTR) {
  }
  stop.check();
  return status == 0 ? output : std::nullopt;
}

}  // namespace ptx::platform
