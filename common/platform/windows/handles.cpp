#include "common/platform/windows/handles.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/fs/pipe.hpp"
#include "common/platform/paths.hpp"
#include "common/platform/windows/system_call.hpp"

namespace ptx::fs {
namespace {

/// Above every errno.
constexpr int kFirstNativeCode = 1000;
// The headers of mingw-w64 10 lack these.
constexpr DWORD kNoSuchDevice = 433;
constexpr DWORD kDiskQuotaExceeded = 1295;
constexpr auto kDeletePending = static_cast<NTSTATUS>(0xC0000056);

}  // namespace

int code_of(DWORD error) {
  switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_NAME:  // Nothing can have it.
    case ERROR_CANT_RESOLVE_FILENAME:
      return ENOENT;
    case ERROR_DIRECTORY:
      return ENOTDIR;
    case ERROR_ACCESS_DENIED:
      return EACCES;
    case ERROR_WRITE_PROTECT:
      return EROFS;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
    case kDiskQuotaExceeded:
      return ENOSPC;
    case ERROR_FILE_TOO_LARGE:
      return EFBIG;
    case ERROR_FILENAME_EXCED_RANGE:
      return ENAMETOOLONG;
    case ERROR_NOT_SAME_DEVICE:
      return EXDEV;
    case ERROR_BROKEN_PIPE:
    case ERROR_NO_DATA:
    case ERROR_PIPE_NOT_CONNECTED:
      return EPIPE;
    case ERROR_IO_DEVICE:
    case ERROR_CRC:
    case ERROR_DEV_NOT_EXIST:
    case ERROR_NETNAME_DELETED:
    case ERROR_UNEXP_NET_ERR:
    case ERROR_SEM_TIMEOUT:
    case ERROR_NOT_READY:
    case ERROR_DEVICE_NOT_CONNECTED:
    case ERROR_FILE_INVALID:
    case ERROR_BAD_NETPATH:
    case ERROR_NETWORK_UNREACHABLE:
    case kNoSuchDevice:
      return EIO;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_NO_SYSTEM_RESOURCES:
      return ENOMEM;
    default:
      return kFirstNativeCode + static_cast<int>(error & 0xFFFFU);
  }
}

std::string describe_error(int code) {
  if (code < kFirstNativeCode) return std::generic_category().message(code);
  std::wstring text(1024, L'\0');
  text.resize(
      ::FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK,
                       nullptr, code - kFirstNativeCode, 0, text.data(), static_cast<DWORD>(text.size()), nullptr));
  text.erase(text.find_last_not_of(L". \r\n") + 1);
  return text.empty() ? "Windows error " + std::to_string(code - kFirstNativeCode) : platform::to_utf8(text);
}

bool SystemError::is_absence() const { return code_ == ENOENT || code_ == ENOTDIR; }

bool SystemError::is_disk_full() const { return code_ == ENOSPC; }

bool SystemError::may_pass() const { return code_ == EIO || code_ == EAGAIN || code_ == ENOMEM; }

void fail(DWORD error, std::string_view action, std::string_view path) {
  throw SystemError(code_of(error), action, path);
}

bool Opened::is_absent() const { return !file && SystemError(code_of(error), "", "").is_absence(); }

File Opened::take(std::string_view action, std::string_view path) && {
  if (!file) fail(error, action, path);
  return *std::move(file);
}

Opened open_in(const File& start, std::wstring_view name, const OpenRequest& request, std::string shown) {
  std::wstring text(name);
  const auto bytes = static_cast<USHORT>(text.size() * sizeof(wchar_t));
  UNICODE_STRING counted{bytes, bytes, text.data()};
  OBJECT_ATTRIBUTES object{};
  InitializeObjectAttributes(&object, &counted, OBJ_CASE_INSENSITIVE, handle_of(start), nullptr);
  HANDLE handle = nullptr;
  const DWORD error = despite_other_programs([&]() -> DWORD {
    IO_STATUS_BLOCK block{};
    const NTSTATUS status =
        ::NtCreateFile(&handle, request.access | FILE_READ_ATTRIBUTES | SYNCHRONIZE, &object, &block, nullptr,
                       FILE_ATTRIBUTE_NORMAL, kShareAll, request.disposition,
                       request.options | FILE_OPEN_REPARSE_POINT | FILE_SYNCHRONOUS_IO_NONALERT, nullptr, 0);
    // A deleted file may keep its name until its last reader has closed it.
    if (status == kDeletePending)
      return request.disposition == FILE_OPEN ? ERROR_FILE_NOT_FOUND : ERROR_SHARING_VIOLATION;
    return error_of(status);
  });
  if (error != ERROR_SUCCESS) return {.error = error};
  return {file_of(handle, std::move(shown))};
}

std::wstring long_path(const std::string& path) {
  std::string full = platform::path_from_user(path);
  // Windows would also drop the final dot of a name that a folder really has, and read aux.json as a device.
  if (!full.starts_with("//") && full.find(":/") != 1) {
    const std::wstring typed = platform::to_wide(full);
    full = platform::path_from_user(platform::to_utf8(platform::text_from(
        [&](wchar_t* buffer, DWORD size) { return ::GetFullPathNameW(typed.c_str(), size, buffer, nullptr); })));
  }
  if (full.size() < 2) return L"";
  const bool is_share = full.starts_with("//");
  std::wstring wide =
      platform::to_wide(cat("//?/", is_share ? "UNC" : full.substr(0, 2), '/', normalised(full.substr(2))));
  std::replace(wide.begin(), wide.end(), L'/', L'\\');
  return wide;
}

Opened open_path(const std::string& path, DWORD access, DWORD disposition, DWORD flags) {
  if (const std::optional<int> descriptor = descriptor_named_by(path)) return {duplicate(*descriptor, path)};
  const std::wstring full = long_path(path);
  HANDLE handle = nullptr;
  const DWORD error = despite_other_programs([&] {
    handle = ::CreateFileW(full.c_str(), access | FILE_READ_ATTRIBUTES, kShareAll, nullptr, disposition,
                           flags | FILE_FLAG_BACKUP_SEMANTICS, nullptr);
    return error_unless(handle != INVALID_HANDLE_VALUE);
  });
  if (error != ERROR_SUCCESS) return {.error = error};
  return {file_of(handle, path)};
}

std::string final_path(const File& file) {
  std::wstring path = platform::text_from(
      [&](wchar_t* buffer, DWORD size) { return ::GetFinalPathNameByHandleW(handle_of(file), buffer, size, 0); });
  // Some virtual disks, such as RAM disks, cannot say.
  if (path.empty()) path = long_path(file.name());
  return platform::path_from_user(platform::to_utf8(path));
}

}  // namespace ptx::fs
