#include "common/platform/terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <tuple>

namespace ptx::platform {
namespace {

void write_to(std::FILE* stream, std::string_view text) {
  std::ignore = std::fwrite(text.data(), 1, text.size(), stream);
  std::ignore = std::fflush(stream);
}

}  // namespace

void write_out(std::string_view text) { write_to(stdout, text); }

void write_err(std::string_view text) { write_to(stderr, text); }

bool err_is_terminal() { return ::isatty(STDERR_FILENO) == 1; }

std::size_t err_width() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col - 1U : kWidthWithoutSize;
}

}  // namespace ptx::platform
