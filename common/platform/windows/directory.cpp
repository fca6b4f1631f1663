#include "common/fs/directory.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>

#include "common/fs/windows_names.hpp"
#include "common/platform/paths.hpp"
#include "common/platform/windows/handles.hpp"
#include "common/platform/windows/system_call.hpp"
// After windows.h.
#include <winioctl.h>

namespace ptx::fs {
namespace {

using platform::to_utf8;
using platform::to_wide;

// From Windows 10 on, a rename and a deletion can work as in POSIX. The headers of mingw-w64 10 lack the names.
const auto kRenameInformationEx = std::bit_cast<FILE_INFORMATION_CLASS>(65);
constexpr auto kDispositionInfoEx = static_cast<FILE_INFO_BY_HANDLE_CLASS>(21);
constexpr ULONG kReplaceOrDelete = 1;
constexpr ULONG kPosixSemantics = 2;
constexpr DWORD kUnprivilegedLink = 2;
constexpr std::size_t kMostNameUnits = 255;

/// The argument of both forms of rename.
struct Renaming {
  ULONG flags = 0;
  HANDLE folder = nullptr;
  ULONG name_bytes = 0;
  std::array<wchar_t, kMostNameUnits + 1> name{};
};

/// The start of what FSCTL_GET_REPARSE_POINT returns for a link or a junction. Offsets count from the names.
struct ReparseHeader {
  ULONG tag;
  USHORT size, reserved, target_offset, target_bytes, shown_offset, shown_bytes;
};

Opened open_name(const Directory& folder, std::string_view name, const OpenRequest& request) {
  const std::wstring wide = to_wide(folder.stored_name(name));
  // A backslash would lead out of the folder, and a colon into a hidden stream.
  const bool escapes =
      wide == L"." || wide == L".." || wide.find_first_of(std::wstring_view(L"/\\:\0", 4)) != std::wstring::npos;
  if (wide.empty() || escapes) throw SystemError(EINVAL, "use the name", folder.path_of(name));
  if (wide.size() > kMostNameUnits) return {.error = ERROR_FILENAME_EXCED_RANGE};
  return open_in(folder.handle(), wide, request, folder.path_of(name));
}

/// The bytes of a deduplicated or tiered file come only through its reparse point. `file` is known to be no link.
File with_contents(File file, ACCESS_MASK access) {
  FILE_BASIC_INFO info{};
  ::GetFileInformationByHandleEx(handle_of(file), FileBasicInfo, &info, sizeof info);
  if ((info.FileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) == 0) return file;
  HANDLE again = ::ReOpenFile(handle_of(file), access, kShareAll, 0);
  if (again == INVALID_HANDLE_VALUE) fail(::GetLastError(), "open", file.name());
  return file_of(again, file.name());
}

/// A read-only file can be neither replaced nor deleted.
void clear_read_only(const File& file) {
  FILE_BASIC_INFO info{};
  if (::GetFileInformationByHandleEx(handle_of(file), FileBasicInfo, &info, sizeof info) == FALSE) return;
  if ((info.FileAttributes & FILE_ATTRIBUTE_READONLY) == 0) return;
  info = {.FileAttributes = (info.FileAttributes & ~DWORD{FILE_ATTRIBUTE_READONLY}) | FILE_ATTRIBUTE_NORMAL};
  const Opened again = open_in(file, L"", {.access = FILE_WRITE_ATTRIBUTES}, file.name());
  if (again.file) ::SetFileInformationByHandle(handle_of(*again.file), FileBasicInfo, &info, sizeof info);
}

DWORD erase_once(const File& file) {
  ULONG flags = kReplaceOrDelete | kPosixSemantics;
  const DWORD error =
      error_unless(::SetFileInformationByHandle(handle_of(file), kDispositionInfoEx, &flags, sizeof flags));
  if (!means_unsupported(error)) return error;
  FILE_DISPOSITION_INFO on_close{TRUE};
  return error_unless(::SetFileInformationByHandle(handle_of(file), FileDispositionInfo, &on_close, sizeof on_close));
}

DWORD erase(const File& file) {
  clear_read_only(file);
  return despite_other_programs([&]() -> DWORD {
    const DWORD result = erase_once(file);
    // It was opened with the right to delete, so "denied" means that another program has mapped it.
    return result == ERROR_ACCESS_DENIED ? ERROR_SHARING_VIOLATION : result;
  });
}

DWORD move(const File& file, const File& folder, const std::wstring& name, IfPresent if_present) {
  const bool replaces = if_present == IfPresent::replace;
  Renaming renaming{replaces ? kReplaceOrDelete | kPosixSemantics : 0, handle_of(folder),
                    static_cast<ULONG>(name.size() * sizeof(wchar_t))};
  std::copy(name.begin(), name.end(), renaming.name.begin());
  const auto attempt = [&](FILE_INFORMATION_CLASS form) {
    IO_STATUS_BLOCK block{};
    return error_of(::NtSetInformationFile(handle_of(file), &block, &renaming, sizeof renaming, form));
  };
  if (replaces) {
    if (const DWORD error = attempt(kRenameInformationEx); !means_unsupported(error)) return error;
    renaming.flags = kReplaceOrDelete;
  }
  return attempt(FileRenameInformation);
}

DWORD volume_of(const File& file) {
  BY_HANDLE_FILE_INFORMATION info{};
  if (::GetFileInformationByHandle(handle_of(file), &info) == FALSE) fail(::GetLastError(), "examine", file.name());
  return info.dwVolumeSerialNumber;
}

}  // namespace

Directory Directory::open(const std::string& path) {
  File handle = open_path(path, FILE_LIST_DIRECTORY | FILE_TRAVERSE).take("open the folder", path);
  if (handle.status().kind != Kind::directory) throw SystemError(ENOTDIR, "open the folder", path);
  return Directory(std::move(handle));
}

Directory Directory::create(const std::string& path, std::uint16_t mode) {
  if (status_of(path)) return open(path);
  const std::string_view parent = parent_of(std::string_view(path).substr(0, path.find_last_not_of('/') + 1));
  if (!parent.empty()) create(std::string(parent), mode);
  const DWORD error = error_unless(::CreateDirectoryW(long_path(path).c_str(), nullptr));
  if (error != ERROR_SUCCESS && error != ERROR_ALREADY_EXISTS) fail(error, "make the folder", path);
  return open(path);
}

std::string Directory::stored_name(std::string_view name) const {
  return substitutes_ ? windows_name(name) : std::string(name);
}

Directory Directory::child(std::string_view name) const {
  const OpenRequest request{.access = FILE_LIST_DIRECTORY | FILE_TRAVERSE};
  File handle = open_name(*this, name, request).take("open the folder", path_of(name));
  if (handle.status().kind != Kind::directory) throw SystemError(ENOTDIR, "open the folder", path_of(name));
  return Directory(std::move(handle), substitutes_);
}

bool Directory::make_child(std::string_view name, std::uint16_t /*mode*/) const {
  const Opened made = open_name(*this, name, {FILE_LIST_DIRECTORY, FILE_CREATE, FILE_DIRECTORY_FILE});
  if (!made.file && !status(name)) fail(made.error, "make the folder", path_of(name));
  return made.file.has_value();
}

File Directory::open_file(std::string_view name, Access access) const {
  const OpenRequest request{access == Access::read ? GENERIC_READ : GENERIC_READ | GENERIC_WRITE,
                            static_cast<ULONG>(access == Access::write_or_create ? FILE_OPEN_IF : FILE_OPEN),
                            FILE_NON_DIRECTORY_FILE};
  const char* action = access == Access::read ? "open" : "write";
  File file = open_name(*this, name, request).take(action, path_of(name));
  if (file.status().kind != Kind::file) throw SystemError(ENOTDIR, action, path_of(name));
  return with_contents(std::move(file), request.access);
}

std::optional<File> Directory::find_file(std::string_view name) const {
  Opened opened = open_name(*this, name, {.access = GENERIC_READ});
  if (opened.is_absent()) return std::nullopt;
  File file = std::move(opened).take("open", path_of(name));
  if (file.status().kind != Kind::file) return std::nullopt;
  return with_contents(std::move(file), GENERIC_READ);
}

std::vector<std::string> Directory::names() const {
  // A listing moves its handle's position, so it gets one of its own.
  const File own = open_in(handle_, L"", {.access = FILE_LIST_DIRECTORY}, handle_.name()).take("list", handle_.name());
  std::vector<std::string> names;
  Bytes buffer(64 * kKiB);
  while (::GetFileInformationByHandleEx(handle_of(own), FileIdBothDirectoryInfo, buffer.data(),
                                        static_cast<DWORD>(buffer.size())) != FALSE) {
    for (std::size_t offset = 0, step = 1; step != 0; offset += step) {
      const auto& entry = *reinterpret_cast<const FILE_ID_BOTH_DIR_INFO*>(&buffer[offset]);
      const std::wstring_view name(entry.FileName, entry.FileNameLength / sizeof(wchar_t));
      if (name != L"." && name != L"..") names.push_back(to_utf8(name));
      step = entry.NextEntryOffset;
    }
  }
  // The root of an empty disk has not even "." to find.
  const DWORD error = ::GetLastError();
  if (error != ERROR_NO_MORE_FILES && error != ERROR_FILE_NOT_FOUND) fail(error, "list", handle_.name());
  return names;
}

std::optional<Status> Directory::status(std::string_view name) const {
  Opened opened = open_name(*this, name, {});
  if (opened.is_absent()) return std::nullopt;
  return std::move(opened).take("examine", path_of(name)).status();
}

bool Directory::can_read(std::string_view name) const {
  return open_name(*this, name, {.access = GENERIC_READ}).error != ERROR_ACCESS_DENIED;
}

std::string Directory::read_link(std::string_view name) const {
  const File link = open_name(*this, name, {}).take("read the link", path_of(name));
  Bytes data(MAXIMUM_REPARSE_DATA_BUFFER_SIZE);
  DWORD size = 0;
  if (::DeviceIoControl(handle_of(link), FSCTL_GET_REPARSE_POINT, nullptr, 0, data.data(),
                        static_cast<DWORD>(data.size()), &size, nullptr) == FALSE) {
    fail(::GetLastError(), "read the link", path_of(name));
  }
  ReparseHeader header{};
  std::memcpy(&header, data.data(), sizeof header);
  // A link has a word of flags before its names, and a junction has not.
  const bool is_link = header.tag == IO_REPARSE_TAG_SYMLINK;
  const std::size_t start = sizeof header + (is_link ? sizeof(ULONG) : 0) + header.target_offset;
  if ((!is_link && header.tag != IO_REPARSE_TAG_MOUNT_POINT) || start + header.target_bytes > size) {
    throw SystemError(EINVAL, "read the link", path_of(name));
  }
  std::wstring target(header.target_bytes / sizeof(wchar_t), L'\0');
  std::memcpy(target.data(), &data[start], target.size() * sizeof(wchar_t));
  // An absolute target starts as \??\C:\. With a slash before it, every system takes it for absolute.
  if (target.starts_with(LR"(\??\)")) target.erase(0, 3);
  return platform::path_from_user(to_utf8(target));
}

bool Directory::make_link(std::string_view name, const LinkTarget& target, std::int64_t mtime_ns) const {
  // An absolute target could name another machine, to which Windows would then log in.
  if (target.text.starts_with('/') || has_substitute(target.text)) return false;
  if (status(name)) throw SystemError(EEXIST, "make the link", path_of(name));
  std::wstring text = to_wide(target.text);
  std::replace(text.begin(), text.end(), L'/', L'\\');
  const std::wstring path = long_path(join(final_path(handle_), stored_name(name)));
  ::CreateSymbolicLinkW(path.c_str(), text.c_str(),
                        kUnprivilegedLink | (target.is_folder ? SYMBOLIC_LINK_FLAG_DIRECTORY : 0));
  // That takes Developer Mode or an administrator, and a disk that has links.
  const Opened made = open_name(*this, name, {.access = FILE_WRITE_ATTRIBUTES});
  if (made.file) std::ignore = made.file->set_mtime(mtime_ns);
  return made.file.has_value();
}

bool Directory::rename(std::string_view name, const Directory& to, std::string_view new_name,
                       IfPresent if_present) const {
  if (Opened occupant = open_name(to, new_name, {}); !occupant.is_absent()) {
    const File old = std::move(occupant).take("create", to.path_of(new_name));
    if (if_present == IfPresent::refuse) return false;
    if (old.status().kind == Kind::directory) throw SystemError(EISDIR, "create", to.path_of(new_name));
    clear_read_only(old);
  }
  const File file = open_name(*this, name, {.access = DELETE}).take("create", to.path_of(new_name));
  const auto may_write = [&] {
    const ACCESS_MASK right = file.status().kind == Kind::directory ? FILE_ADD_SUBDIRECTORY : FILE_ADD_FILE;
    return open_in(to.handle_, L"", {.access = right}, "").error != ERROR_ACCESS_DENIED;
  };
  const DWORD error = despite_other_programs([&]() -> DWORD {
    const DWORD result = move(file, to.handle_, to_wide(to.stored_name(new_name)), if_present);
    // Where it may write, "denied" means that the old file is open, or something in the folder that moves.
    return result == ERROR_ACCESS_DENIED && may_write() ? ERROR_SHARING_VIOLATION : result;
  });
  if (error == ERROR_ALREADY_EXISTS || error == ERROR_FILE_EXISTS) return false;
  if (error != ERROR_SUCCESS) fail(error, "create", to.path_of(new_name));
  return true;
}

int Directory::refusal_to_take_from(const Directory& other) const {
  if (volume_of(handle_) != volume_of(other.handle_)) return EXDEV;
  // The root of the system's disk takes folders, and no files.
  const int code = code_of(open_in(handle_, L"", {.access = FILE_ADD_SUBDIRECTORY}, handle_.name()).error);
  return code == EACCES || code == EROFS ? code : 0;
}

bool Directory::set_mode(std::uint16_t mode) const { return handle_.set_mode(mode); }

void Directory::remove(std::string_view name) const {
  Opened opened = open_name(*this, name, {.access = DELETE});
  if (opened.is_absent()) return;
  const File file = std::move(opened).take("remove", path_of(name));
  if (file.status().kind == Kind::directory) throw SystemError(EISDIR, "remove", path_of(name));
  if (const DWORD error = erase(file); error != ERROR_SUCCESS) fail(error, "remove", path_of(name));
}

bool Directory::remove_if_empty(std::string_view name) const {
  Opened opened = open_name(*this, name, {.access = DELETE, .options = FILE_DIRECTORY_FILE});
  if (opened.is_absent()) return false;
  const DWORD error = erase(std::move(opened).take("remove", path_of(name)));
  if (error != ERROR_SUCCESS && error != ERROR_DIR_NOT_EMPTY) fail(error, "remove", path_of(name));
  return error == ERROR_SUCCESS;
}

std::optional<std::uint64_t> Directory::free_space() const {
  ULARGE_INTEGER free{};
  std::wstring path = long_path(final_path(handle_));
  if (!path.ends_with(L'\\')) path += L'\\';
  if (::GetDiskFreeSpaceExW(path.c_str(), &free, nullptr, nullptr) == FALSE) return std::nullopt;
  return free.QuadPart;
}

bool Directory::sync_whole_disk() const { return false; }

void Directory::flush_disk() const {}

}  // namespace ptx::fs
