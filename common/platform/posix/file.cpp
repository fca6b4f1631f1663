#include "common/fs/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/fs.h>
#include <sys/ioctl.h>
#endif

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "common/fs/path.hpp"
#include "common/platform/posix/system_call.hpp"

namespace ptx::fs {
namespace {

/// Times outside the years 1678 to 2262 do not fit, and are clamped.
std::int64_t to_nanoseconds(const timespec& time) {
  constexpr std::int64_t kMostSeconds = INT64_MAX / kNanosecondsPerSecond - 1;
  return std::clamp<std::int64_t>(time.tv_sec, -kMostSeconds, kMostSeconds) * kNanosecondsPerSecond + time.tv_nsec;
}

Kind kind_of(mode_t mode) {
  if (S_ISREG(mode)) return Kind::file;
  if (S_ISDIR(mode)) return Kind::directory;
  return S_ISLNK(mode) ? Kind::link : Kind::other;
}

}  // namespace

std::string describe_error(int code) { return std::generic_category().message(code); }

bool SystemError::is_absence() const { return means_absent(code_); }

bool SystemError::is_disk_full() const { return is_one_of(code_, {ENOSPC, EDQUOT}); }

bool SystemError::may_pass() const {
  return is_one_of(code_, {EIO, ESTALE, ENOTCONN, ETIMEDOUT, EAGAIN, ECONNABORTED, EMFILE, ENFILE, ENOMEM});
}

Status to_status(const struct stat& info) {
#ifdef __APPLE__
  const timespec& modified = info.st_mtimespec;
  const timespec& changed = info.st_ctimespec;
#else
  const timespec& modified = info.st_mtim;
  const timespec& changed = info.st_ctim;
#endif
  return {.size = static_cast<std::uint64_t>(info.st_size),
          .allocated = static_cast<std::uint64_t>(info.st_blocks) * 512,
          .mtime_ns = to_nanoseconds(modified),
          .ctime_ns = to_nanoseconds(changed),
          .inode = info.st_ino,
          .links = static_cast<std::uint32_t>(info.st_nlink),
          .mode = static_cast<std::uint16_t>(info.st_mode & 0777U),
          .kind = kind_of(info.st_mode)};
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

File File::open_to_read(const std::string& path) {
  const int descriptor = uninterrupted([&] { return ::open(path.c_str(), O_RDONLY | kOpenFlags); });
  if (descriptor < 0) throw SystemError(errno, "open", path);
  return {descriptor, path};
}

File File::create_unnamed(const std::string& folder) {
  std::string path = join(folder, ".tmp-ptx-XXXXXX");
  const int descriptor = ::mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) throw SystemError(errno, "write in", folder);
  File file(descriptor, path);
  if (::unlink(path.c_str()) != 0) throw SystemError(errno, "remove", path);
  return file;
}

std::size_t File::read_at(std::uint64_t offset, MutableByteView into) const {
  std::size_t done = 0;
  while (done < into.size()) {
    const ssize_t count = uninterrupted(
        [&] { return ::pread(descriptor_, &into[done], into.size() - done, static_cast<off_t>(offset + done)); });
    if (count < 0) throw SystemError(errno, "read", name_);
    if (count == 0) break;
    done += count;
  }
  return done;
}

void File::write_at(std::uint64_t offset, ByteView bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        uninterrupted([&] { return ::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset)); });
    if (count <= 0) throw SystemError(count < 0 ? errno : ENOSPC, "write", name_);
    bytes = bytes.subspan(count);
    offset += count;
  }
}

void File::truncate(std::uint64_t size) const {
  if (uninterrupted([&] { return ::ftruncate(descriptor_, static_cast<off_t>(size)); }) != 0) {
    throw SystemError(errno, "resize", name_);
  }
}

Status File::status() const {
  struct stat info{};
  if (::fstat(descriptor_, &info) != 0) throw SystemError(errno, "examine", name_);
  return to_status(info);
}

bool File::has_holes() const {
  const off_t first = ::lseek(descriptor_, 0, SEEK_HOLE);
  return first >= 0 && static_cast<std::uint64_t>(first) < status().size;
}

bool File::reflink([[maybe_unused]] const File& original) const {
#ifdef __linux__
  return ::ioctl(descriptor_, FICLONE, original.descriptor_) == 0;
#else
  return false;
#endif
}

bool File::set_mode(std::uint16_t mode) const { return ::fchmod(descriptor_, mode) == 0; }

bool File::set_mtime(std::int64_t mtime_ns) const {
  return ::futimens(descriptor_, times_with_mtime(mtime_ns).data()) == 0;
}

Lock File::try_lock() const {
  if (uninterrupted([&] { return ::flock(descriptor_, LOCK_EX | LOCK_NB); }) == 0) return Lock::taken;
  return errno == EWOULDBLOCK ? Lock::busy : Lock::unsupported;
}

void File::start_writeback([[maybe_unused]] std::uint64_t offset, [[maybe_unused]] std::uint64_t size) const {
#ifdef __linux__
  ::sync_file_range(descriptor_, static_cast<off_t>(offset), static_cast<off_t>(size), SYNC_FILE_RANGE_WRITE);
#endif
}

void File::sync() const {
  if (uninterrupted([&] { return ::fsync(descriptor_); }) == 0 || is_one_of(errno, {EINVAL, ENOSYS, ENOTSUP})) return;
  const int code = errno;
#ifdef __linux__
  // Linux marks pages clean even though writing them failed. Left in the cache, they would pass the next run's check.
  ::posix_fadvise(descriptor_, 0, 0, POSIX_FADV_DONTNEED);
#endif
  throw SystemError(code, "sync", name_);
}

void File::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) throw SystemError(errno, "write", name_);
}

std::optional<Status> status_of(const std::string& path) {
  struct stat info{};
  if (::stat(path.c_str(), &info) == 0) return to_status(info);
  if (means_absent(errno)) return std::nullopt;
  throw SystemError(errno, "examine", path);
}

std::optional<std::string> dangling_link_in(const std::string& path) {
  for (std::string_view rest = path; !rest.empty(); rest = parent_of(rest)) {
    std::string start(rest);
    struct stat info{};
    if (::fstatat(AT_FDCWD, start.c_str(), &info, AT_SYMLINK_NOFOLLOW) == 0 && !status_of(start)) return start;
  }
  return std::nullopt;
}

bool is_strangers_link(const std::string& link, const std::string& target) {
  const auto owner_of = [](const std::string& path) {
    struct stat info{};
    if (::fstatat(AT_FDCWD, path.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0) throw SystemError(errno, "examine", path);
    return info.st_uid;
  };
  const uid_t maker = owner_of(link);
  return maker != ::geteuid() && maker != owner_of(target);
}

std::optional<std::string> resolve(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  if (::realpath(path.c_str(), resolved.data()) != nullptr) return resolved.data();
  if (means_absent(errno)) return std::nullopt;
  throw SystemError(errno, "examine", path);
}

}  // namespace ptx::fs
