// Opening files and reporting failures, for the sources behind common/fs.
#pragma once

#include <windows.h>
#include <winternl.h>

#include <chrono>
#include <thread>

#include "common/fs/file.hpp"

namespace ptx::fs {

/// Whoever else has a file open, such as the trainer, may go on writing, renaming and deleting it.
inline constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

/// Only 32 bits of a handle are significant, so it fits a descriptor.
inline HANDLE handle_of(const File& file) { return LongToHandle(file.descriptor()); }
inline File file_of(HANDLE handle, std::string name) { return {HandleToLong(handle), std::move(name)}; }

/// SystemError's code: the errno, where ptx acts on one, and otherwise a number that describe_error() knows.
int code_of(DWORD error);
[[noreturn]] void fail(DWORD error, std::string_view action, std::string_view path);

/// An open file, or else the error.
struct Opened {
  std::optional<File> file;
  DWORD error = ERROR_SUCCESS;

  [[nodiscard]] bool is_absent() const;
  /// Throws unless it is open.
  File take(std::string_view action, std::string_view path) &&;
};

struct OpenRequest {
  ACCESS_MASK access = 0;  ///< Besides the right to read attributes.
  ULONG disposition = FILE_OPEN;
  ULONG options = 0;
};

/// Opens one name in a folder, and never through a link. With no name it opens `start` itself once more.
Opened open_in(const File& start, std::wstring_view name, const OpenRequest& request, std::string shown);
/// Opens a path that the user chose, of any length, following links. `flags` are those of CreateFileW().
Opened open_path(const std::string& path, DWORD access, DWORD disposition = OPEN_EXISTING, DWORD flags = 0);
/// The absolute form that lifts the limit of 260 characters.
std::wstring long_path(const std::string& path);

/// Repeats a call that returns an error, while that says that another program has the file open. Virus scanners and
/// indexers open each new file for a moment, and a large one for longer.
template <typename Call>
DWORD despite_other_programs(Call call) {
  using std::chrono::milliseconds;
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  for (milliseconds pause(1);; pause = std::min(2 * pause, milliseconds(500))) {
    const DWORD error = call();
    const bool is_held = error == ERROR_SHARING_VIOLATION || error == ERROR_LOCK_VIOLATION;
    if (!is_held || std::chrono::steady_clock::now() >= deadline) return error;
    std::this_thread::sleep_for(pause);
  }
}

inline DWORD error_unless(BOOL succeeded) { return succeeded != FALSE ? ERROR_SUCCESS : ::GetLastError(); }
inline DWORD error_of(NTSTATUS status) { return status >= 0 ? ERROR_SUCCESS : ::RtlNtStatusToDosError(status); }

/// FAT, network shares and older versions of Windows each have their own way to say that they lack a feature.
inline bool means_unsupported(DWORD error) {
  return error == ERROR_INVALID_PARAMETER || error == ERROR_INVALID_FUNCTION || error == ERROR_NOT_SUPPORTED ||
         error == ERROR_CALL_NOT_IMPLEMENTED;
}

/// As fs::resolve(), for what is open.
std::string final_path(const File& file);

}  // namespace ptx::fs
