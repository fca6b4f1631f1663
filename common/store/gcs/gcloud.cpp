#include "common/store/gcs/gcloud.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "common/base/clock.hpp"
#include "common/fs/file.hpp"

extern char** environ;

namespace ptx::store::gcs {
namespace {

constexpr Duration kPatience = 60s;
constexpr std::size_t kMostOutputBytes = 16 * kKiB;

/// Starts gcloud in a process group of its own, with nothing to read and `output` as its stdout.
std::optional<pid_t> spawn(const fs::File& output) {
  const std::array<const char*, 6> words{"gcloud", "auth", "application-default", "print-access-token", "--quiet"};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int error = posix_spawnp(&child, words[0], &actions, &attributes, const_cast<char**>(words.data()), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error == 0 ? std::optional(child) : std::nullopt;
}

/// Returns nothing unless the pipe ends in good time.
std::optional<std::string> read_to_end(const fs::File& pipe, const Stop& stop) {
  const Instant deadline = std::chrono::steady_clock::now() + kPatience;
  std::string text;
  while (!stop.requested() && std::chrono::steady_clock::now() < deadline && text.size() < kMostOutputBytes) {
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

std::optional<std::string> ask_gcloud_for_token(const Stop& stop) {
  std::array<int, 2> ends{};
  if (::pipe(ends.data()) != 0) throw fs::SystemError(errno, "run", "gcloud");
  for (const int end : ends) ::fcntl(end, F_SETFD, FD_CLOEXEC);
  const fs::File input(ends[0], "gcloud");
  const std::optional<pid_t> child = spawn(fs::File(ends[1], "gcloud"));
  if (!child) return std::nullopt;

  const std::optional<std::string> output = read_to_end(input, stop);
  if (!output) ::kill(-*child, SIGKILL);
  int status = 0;
  while (::waitpid(*child, &status, 0) < 0 && errno == EINTR) {
  }
  stop.check();
  if (!output || status != 0) return std::nullopt;
  const std::string token = output->substr(0, output->find_first_of(" \r\n"));
  return token.empty() ? std::nullopt : std::optional(token);
}

}  // namespace ptx::store::gcs
