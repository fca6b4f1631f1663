#include "common/platform/terminal.hpp"

#include "common/platform/windows/system_call.hpp"

namespace ptx::platform {
namespace {

/// A console takes UTF-16, whatever its code page. A file or a pipe gets the bytes as they are.
void write_to(DWORD which, std::string_view text) {
  HANDLE stream = ::GetStdHandle(which);
  DWORD count = 0;
  if (DWORD mode = 0; ::GetConsoleMode(stream, &mode) != FALSE) {
    const std::wstring wide = to_wide(text);
    ::WriteConsoleW(stream, wide.data(), static_cast<DWORD>(wide.size()), &count, nullptr);
  } else {
    ::WriteFile(stream, text.data(), static_cast<DWORD>(text.size()), &count, nullptr);
  }
}

}  // namespace

void write_out(std::string_view text) { write_to(STD_OUTPUT_HANDLE, text); }

void write_err(std::string_view text) { write_to(STD_ERROR_HANDLE, text); }

bool err_is_terminal() {
  DWORD mode = 0;
  return ::GetConsoleMode(::GetStdHandle(STD_ERROR_HANDLE), &mode) != FALSE;
}

std::size_t err_width() {
  CONSOLE_SCREEN_BUFFER_INFO info{};
  if (::GetConsoleScreenBufferInfo(::GetStdHandle(STD_ERROR_HANDLE), &info) == FALSE) return kWidthWithoutSize;
  return static_cast<std::size_t>(info.srWindow.Right - info.srWindow.Left);
}

}  // namespace ptx::platform
