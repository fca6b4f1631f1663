#include "common/fs/pipe.hpp"

#include <algorithm>
#include <array>

#include "common/platform/windows/handles.hpp"

namespace ptx::fs {
namespace {

DWORD piece_of(std::size_t size) { return static_cast<DWORD>(std::min<std::size_t>(size, kMiB)); }

}  // namespace

File duplicate(int descriptor, std::string name) {
  // No handle is as small as the numbers of the standard streams.
  constexpr std::array<DWORD, 3> kStandard{STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE};
  const bool is_standard = descriptor >= 0 && descriptor < std::ssize(kStandard);
  HANDLE original = is_standard ? ::GetStdHandle(kStandard.at(descriptor)) : LongToHandle(descriptor);
  HANDLE copy = nullptr;
  if (::DuplicateHandle(::GetCurrentProcess(), original, ::GetCurrentProcess(), &copy, 0, FALSE,
                        DUPLICATE_SAME_ACCESS) == FALSE) {
    fail(::GetLastError(), "open", name);
  }
  return file_of(copy, std::move(name));
}

bool is_terminal(const File& file) {
  DWORD mode = 0;
  return ::GetConsoleMode(handle_of(file), &mode) != FALSE;
}

bool is_unread_file(const File& file) {
  LARGE_INTEGER position{};
  return file.status().kind == Kind::file &&
         ::SetFilePointerEx(handle_of(file), {}, &position, FILE_CURRENT) != FALSE && position.QuadPart == 0;
}

std::size_t read_some(const File& pipe, MutableByteView into, const Stop& stop) {
  for (;;) {
    stop.check();
    DWORD count = 0;
    const DWORD error = error_unless(::ReadFile(handle_of(pipe), into.data(), piece_of(into.size()), &count, nullptr));
    if (error == ERROR_BROKEN_PIPE || error == ERROR_HANDLE_EOF) return 0;
    if (error != ERROR_SUCCESS) fail(error, "read", pipe.name());
    // A write of no bytes to a pipe arrives as a read of none, and is not its end.
    if (count != 0 || ::GetFileType(handle_of(pipe)) != FILE_TYPE_PIPE) return count;
  }
}

void write_all(const File& pipe, ByteView bytes, const Stop& stop) {
  while (!bytes.empty()) {
    stop.check();
    DWORD count = 0;
    if (::WriteFile(handle_of(pipe), bytes.data(), piece_of(bytes.size()), &count, nullptr) == FALSE) {
      fail(::GetLastError(), "write", pipe.name());
    }
    bytes = bytes.subspan(count);
  }
}

}  // namespace ptx::fs
