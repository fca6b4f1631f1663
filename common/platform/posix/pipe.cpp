#include "common/fs/pipe.hpp"

#include <poll.h>
#include <unistd.h>

#include "common/platform/posix/system_call.hpp"

namespace ptx::fs {
namespace {

/// Also returns at the pipe's end or failure, which the next read or write reports.
void await(const File& pipe, short event, const Stop& stop) {
  constexpr int kPatienceMs = 100;
  pollfd request{.fd = pipe.descriptor(), .events = event};
  do {
    stop.check();
  } while (uninterrupted([&] { return ::poll(&request, 1, kPatienceMs); }) == 0);
}

}  // namespace

File duplicate(int descriptor, std::string name) {
  const int copy = ::fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (copy < 0) throw SystemError(errno, "open", name);
  return {copy, std::move(name)};
}

bool is_terminal(const File& file) { return ::isatty(file.descriptor()) == 1; }

bool is_unread_file(const File& file) {
  return file.status().kind == Kind::file && ::lseek(file.descriptor(), 0, SEEK_CUR) == 0;
}

std::size_t read_some(const File& pipe, MutableByteView into, const Stop& stop) {
  for (;;) {
    await(pipe, POLLIN, stop);
    const ssize_t count = ::read(pipe.descriptor(), into.data(), into.size());
    if (count >= 0) return static_cast<std::size_t>(count);
    if (!is_one_of(errno, {EINTR, EAGAIN})) throw SystemError(errno, "read", pipe.name());
  }
}

void write_all(const File& pipe, ByteView bytes, const Stop& stop) {
  while (!bytes.empty()) {
    await(pipe, POLLOUT, stop);
    const ssize_t count = ::write(pipe.descriptor(), bytes.data(), bytes.size());
    if (count < 0 && !is_one_of(errno, {EINTR, EAGAIN})) throw SystemError(errno, "write", pipe.name());
    if (count > 0) bytes = bytes.subspan(count);
  }
}

}  // namespace ptx::fs
