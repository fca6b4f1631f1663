#include "common/fs/file.hpp"

#include <algorithm>
#include <random>
#include <tuple>
#include <utility>

#include "common/base/text.hpp"
#include "common/fs/path.hpp"
#include "common/platform/windows/handles.hpp"
// After windows.h.
#include <winioctl.h>

namespace ptx::fs {
namespace {

/// Windows counts ticks of 100 ns from the year 1601.
constexpr std::int64_t kTickNs = 100;
constexpr std::int64_t kTicksTo1970 = 116'444'736'000'000'000;
constexpr std::size_t kMostBytesInOneCall = 16 * kMiB;
constexpr std::uint64_t kLargestGapToFill = 64 * kMiB;

/// Times outside the years 1678 to 2262 do not fit, and are clamped.
std::int64_t to_nanoseconds(LARGE_INTEGER time) {
  return std::clamp(time.QuadPart - kTicksTo1970, INT64_MIN / kTickNs, INT64_MAX / kTickNs) * kTickNs;
}

OVERLAPPED at(std::uint64_t offset) {
  OVERLAPPED place{};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32U);
  return place;
}

DWORD piece_of(std::size_t size) { return static_cast<DWORD>(std::min(size, kMostBytesInOneCall)); }

template <typename Info>
Info query(const File& file, FILE_INFO_BY_HANDLE_CLASS which) {
  Info info{};
  if (::GetFileInformationByHandleEx(handle_of(file), which, &info, sizeof info) == FALSE) {
    fail(::GetLastError(), "examine", file.name());
  }
  return info;
}

/// Links and junctions name another place. Other reparse points, such as OneDrive's, are ordinary files and folders.
Kind kind_of(const File& file, DWORD attributes) {
  if ((attributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 &&
      IsReparseTagNameSurrogate(query<FILE_ATTRIBUTE_TAG_INFO>(file, FileAttributeTagInfo).ReparseTag) != 0) {
    return Kind::link;
  }
  return (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? Kind::directory : Kind::file;
}

/// Windows fills a gap with zeros, which takes long, unless the file is sparse. But a sparse file fragments.
void prepare_to_reach(const File& file, std::uint64_t offset) {
  LARGE_INTEGER size{};
  if (offset <= kLargestGapToFill || ::GetFileSizeEx(handle_of(file), &size) == FALSE) return;
  if (offset - kLargestGapToFill <= static_cast<std::uint64_t>(size.QuadPart)) return;
  DWORD returned = 0;
  ::DeviceIoControl(handle_of(file), FSCTL_SET_SPARSE, nullptr, 0, nullptr, 0, &returned, nullptr);
}

/// Runs a call that needs a right which a file or folder may have been opened without.
template <typename Call>
DWORD with_right(const File& file, ACCESS_MASK right, Call call) {
  const DWORD error = error_unless(call(handle_of(file)));
  if (error != ERROR_ACCESS_DENIED) return error;
  const Opened again = open_in(file, L"", {.access = right}, file.name());
  return again.file ? error_unless(call(handle_of(*again.file))) : again.error;
}

std::optional<File> find_path(const std::string& path, DWORD flags = 0) {
  Opened opened = open_path(path, 0, OPEN_EXISTING, flags);
  if (opened.is_absent()) return std::nullopt;
  return std::move(opened).take("examine", path);
}

}  // namespace

File::~File() {
  if (descriptor_ != -1) ::CloseHandle(handle_of(*this));
}

File File::open_to_read(const std::string& path) { return open_path(path, GENERIC_READ).take("open", path); }

File File::create_unnamed(const std::string& folder) {
  std::random_device random;
  const std::string path = join(folder, cat(".tmp-ptx-", random(), random()));
  return open_path(path, GENERIC_READ | GENERIC_WRITE, CREATE_NEW, FILE_FLAG_DELETE_ON_CLOSE).take("write in", folder);
}

std::size_t File::read_at(std::uint64_t offset, MutableByteView into) const {
  std::size_t done = 0;
  while (done < into.size()) {
    DWORD count = 0;
    const DWORD error = despite_other_programs([&] {
      OVERLAPPED place = at(offset + done);
      return error_unless(::ReadFile(handle_of(*this), &into[done], piece_of(into.size() - done), &count, &place));
    });
    if (error != ERROR_SUCCESS && error != ERROR_HANDLE_EOF) fail(error, "read", name_);
    if (count == 0) break;
    done += count;
  }
  return done;
}

void File::write_at(std::uint64_t offset, ByteView bytes) const {
  prepare_to_reach(*this, offset);
  while (!bytes.empty()) {
    DWORD count = 0;
    OVERLAPPED place = at(offset);
    const DWORD error =
        error_unless(::WriteFile(handle_of(*this), bytes.data(), piece_of(bytes.size()), &count, &place));
    if (error != ERROR_SUCCESS || count == 0) fail(error != ERROR_SUCCESS ? error : ERROR_DISK_FULL, "write", name_);
    bytes = bytes.subspan(count);
    offset += count;
  }
}

void File::truncate(std::uint64_t size) const {
  prepare_to_reach(*this, size);
  FILE_END_OF_FILE_INFO end{};
  end.EndOfFile.QuadPart = static_cast<LONGLONG>(size);
  if (::SetFileInformationByHandle(handle_of(*this), FileEndOfFileInfo, &end, sizeof end) == FALSE) {
    fail(::GetLastError(), "resize", name_);
  }
}

Status File::status() const {
  if (::GetFileType(handle_of(*this)) != FILE_TYPE_DISK) return {};
  const auto basic = query<FILE_BASIC_INFO>(*this, FileBasicInfo);
  const auto standard = query<FILE_STANDARD_INFO>(*this, FileStandardInfo);
  BY_HANDLE_FILE_INFORMATION identity{};
  if (::GetFileInformationByHandle(handle_of(*this), &identity) == FALSE) fail(::GetLastError(), "examine", name_);
  const Kind kind = kind_of(*this, basic.FileAttributes);
  const bool is_read_only = (basic.FileAttributes & FILE_ATTRIBUTE_READONLY) != 0;
  const int file_mode = is_read_only ? 0444 : 0644;
  return {.size = static_cast<std::uint64_t>(standard.EndOfFile.QuadPart),
          .allocated = static_cast<std::uint64_t>(standard.AllocationSize.QuadPart),
          .mtime_ns = to_nanoseconds(basic.LastWriteTime),
          .ctime_ns = to_nanoseconds(basic.ChangeTime.QuadPart != 0 ? basic.ChangeTime : basic.LastWriteTime),
          .inode = (std::uint64_t{identity.nFileIndexHigh} << 32U) | identity.nFileIndexLow,
          .links = standard.DeletePending != FALSE ? 0 : static_cast<std::uint32_t>(standard.NumberOfLinks),
          .mode = static_cast<std::uint16_t>(kind == Kind::file ? file_mode : 0755),
          .kind = kind};
}

bool File::has_holes() const {
  return (query<FILE_BASIC_INFO>(*this, FileBasicInfo).FileAttributes & FILE_ATTRIBUTE_SPARSE_FILE) != 0;
}

bool File::reflink(const File& /*original*/) const { return false; }

/// A file takes its permissions from its folder, so a mode has nothing to set.
bool File::set_mode(std::uint16_t /*mode*/) const { return true; }

bool File::set_mtime(std::int64_t mtime_ns) const {
  const auto ticks = static_cast<std::uint64_t>(mtime_ns / kTickNs + kTicksTo1970);
  const FILETIME time{static_cast<DWORD>(ticks), static_cast<DWORD>(ticks >> 32U)};
  const auto set = [&](HANDLE handle) { return ::SetFileTime(handle, nullptr, nullptr, &time); };
  return with_right(*this, FILE_WRITE_ATTRIBUTES, set) == ERROR_SUCCESS;
}

Lock File::try_lock() const {
  if (status().kind != Kind::file) return Lock::unsupported;
  // A lock keeps readers out too, so it covers one byte that no file reaches.
  OVERLAPPED place = at(std::uint64_t{1} << 62U);
  const DWORD flags = LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY;
  if (::LockFileEx(handle_of(*this), flags, 0, 1, 0, &place) != FALSE) return Lock::taken;
  return ::GetLastError() == ERROR_LOCK_VIOLATION ? Lock::busy : Lock::unsupported;
}

void File::start_writeback(std::uint64_t /*offset*/, std::uint64_t /*size*/) const {}

void File::sync() const {
  const DWORD error = with_right(*this, FILE_APPEND_DATA, ::FlushFileBuffers);
  // What this process may not write, it has not written.
  const bool may_not_write =
      error == ERROR_ACCESS_DENIED || error == ERROR_WRITE_PROTECT || error == ERROR_SHARING_VIOLATION;
  if (error != ERROR_SUCCESS && !may_not_write && !means_unsupported(error)) fail(error, "sync", name_);
}

void File::close() {
  if (::CloseHandle(LongToHandle(std::exchange(descriptor_, -1))) == FALSE) fail(::GetLastError(), "write", name_);
}

std::optional<Status> status_of(const std::string& path) {
  const std::optional<File> file = find_path(path);
  return file ? std::optional(file->status()) : std::nullopt;
}

std::optional<std::string> dangling_link_in(const std::string& path) {
  for (std::string_view rest = path; !rest.empty(); rest = parent_of(rest)) {
    std::string start(rest);
    if (find_path(start)) break;
    if (find_path(start, FILE_FLAG_OPEN_REPARSE_POINT)) return start;
  }
  return std::nullopt;
}

// Making a link to a file takes a privilege that ordinary users lack.
bool is_strangers_link(const std::string& /*link*/, const std::string& /*target*/) { return false; }

std::optional<std::string> resolve(const std::string& path) {
  const std::optional<File> file = find_path(path);
  return file ? std::optional(final_path(*file)) : std::nullopt;
}

}  // namespace ptx::fs
