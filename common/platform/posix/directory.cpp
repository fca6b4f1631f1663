#include "common/fs/directory.hpp"

#include <dirent.h>
#include <sys/statvfs.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/magic.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#elif defined(__APPLE__)
#include <sys/mount.h>
#endif

#include <climits>
#include <cstdio>
#include <memory>

#include "common/base/text.hpp"
#include "common/fs/windows_names.hpp"
#include "common/platform/posix/system_call.hpp"

namespace ptx::fs {
namespace {

int rename_without_replacing(int from, const char* name, int to, const char* new_name) {
#ifdef __APPLE__
  return ::renameatx_np(from, name, to, new_name, RENAME_EXCL);
#else
  return ::renameat2(from, name, to, new_name, RENAME_NOREPLACE);
#endif
}

struct stat raw_status(const File& file) {
  struct stat info{};
  if (::fstat(file.descriptor(), &info) != 0) throw SystemError(errno, "examine", file.name());
  return info;
}

std::string component(const Directory& folder, std::string_view name) {
  const bool escapes =
      name == ".." || name.find('/') != std::string_view::npos || name.find('\0') != std::string_view::npos;
  if (name.empty() || escapes) throw SystemError(EINVAL, "use the name", folder.path_of(name));
  return folder.stored_name(name);
}

int try_open(const Directory& folder, std::string_view name, int flags) {
  const std::string checked = component(folder, name);
  return uninterrupted(
      [&] { return ::openat(folder.handle().descriptor(), checked.c_str(), flags | O_NOFOLLOW | kOpenFlags, 0600); });
}

struct CloseStream {
  void operator()(DIR* stream) const { ::closedir(stream); }
};

}  // namespace

Directory Directory::open(const std::string& path) {
  const int descriptor = uninterrupted([&] { return ::open(path.c_str(), O_RDONLY | O_DIRECTORY | kOpenFlags); });
  if (descriptor < 0) throw SystemError(errno, "open the folder", path);
  return Directory(File(descriptor, path));
}

Directory Directory::create(const std::string& path, std::uint16_t mode) {
  if (status_of(path)) return open(path);
  const std::size_t slash = path.find_last_of('/', path.find_last_not_of('/'));
  const std::string parent = slash == std::string::npos ? "." : path.substr(0, slash + 1);
  if (parent != "." && !status_of(parent)) create(parent, mode);
  if (::mkdir(path.c_str(), mode) != 0 && errno != EEXIST) throw SystemError(errno, "make the folder", path);
  // What is synced inside the new folder is only as durable as the folder's own name.
  if (::access(parent.c_str(), R_OK) == 0) open(parent).handle().sync();
  return open(path);
}

std::string Directory::stored_name(std::string_view name) const {
  std::string given(name);
  if (!substitutes_) return given;
  std::string substitute = windows_name(name);
  struct stat info{};
  if (substitute == name || ::fstatat(handle_.descriptor(), given.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0)
    return substitute;
  // Some drivers store names that Windows cannot, and a copy that has one keeps it. Others answer for another name.
  const std::vector<std::string> present = names();
  return std::find(present.begin(), present.end(), name) != present.end() ? given : substitute;
}

Directory Directory::child(std::string_view name) const {
  const int descriptor = try_open(*this, name, O_RDONLY | O_DIRECTORY);
  if (descriptor < 0) throw SystemError(errno, "open the folder", path_of(name));
  return Directory(File(descriptor, path_of(name)), substitutes_);
}

bool Directory::make_child(std::string_view name, std::uint16_t mode) const {
  if (::mkdirat(handle_.descriptor(), component(*this, name).c_str(), mode) == 0) return true;
  if (errno == EEXIST) return false;
  throw SystemError(errno, "make the folder", path_of(name));
}

File Directory::open_file(std::string_view name, Access access) const {
  const int creation = access == Access::write_or_create ? O_CREAT : 0;
  const int descriptor = try_open(*this, name, access == Access::read ? O_RDONLY : O_RDWR | creation);
  if (descriptor < 0) throw SystemError(errno, access == Access::read ? "open" : "write", path_of(name));
  return {descriptor, path_of(name)};
}

std::optional<File> Directory::find_file(std::string_view name) const {
  const int descriptor = try_open(*this, name, O_RDONLY);
  if (descriptor < 0 && means_absent(errno)) return std::nullopt;
  if (descriptor < 0) throw SystemError(errno, "open", path_of(name));
  File file(descriptor, path_of(name));
  if (file.status().kind != Kind::file) return std::nullopt;
  return file;
}

std::vector<std::string> Directory::names() const {
  // A stream takes over its descriptor and moves its position, so it gets one of its own.
  const int descriptor = try_open(*this, ".", O_RDONLY | O_DIRECTORY);
  const std::unique_ptr<DIR, CloseStream> stream(descriptor < 0 ? nullptr : ::fdopendir(descriptor));
  if (!stream) {
    const int code = errno;
    if (descriptor >= 0) ::close(descriptor);
    throw SystemError(code, "list", handle_.name());
  }
  std::vector<std::string> names;
  for (;;) {
    errno = 0;
    const dirent* entry = ::readdir(stream.get());  // NOLINT(concurrency-mt-unsafe): the stream is not shared
    if (entry == nullptr && errno != 0) throw SystemError(errno, "list", handle_.name());
    if (entry == nullptr) return names;
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
}

std::optional<Status> Directory::status(std::string_view name) const {
  struct stat info{};
  if (::fstatat(handle_.descriptor(), component(*this, name).c_str(), &info, AT_SYMLINK_NOFOLLOW) == 0) {
    return to_status(info);
  }
  if (errno == ENOENT) return std::nullopt;
  throw SystemError(errno, "examine", path_of(name));
}

bool Directory::can_read(std::string_view name) const {
  return ::faccessat(handle_.descriptor(), component(*this, name).c_str(), R_OK, 0) == 0 || errno != EACCES;
}

std::string Directory::read_link(std::string_view name) const {
  std::string target(PATH_MAX, '\0');
  const ssize_t size = ::readlinkat(handle_.descriptor(), component(*this, name).c_str(), target.data(), target.size());
  if (size < 0) throw SystemError(errno, "read the link", path_of(name));
  return target.substr(0, size);
}

bool Directory::make_link(std::string_view name, const LinkTarget& target, std::int64_t mtime_ns) const {
  if (substitutes_ && has_substitute(target.text)) return false;  // It would lead nowhere.
  const std::string checked = component(*this, name);
  if (::symlinkat(target.text.c_str(), handle_.descriptor(), checked.c_str()) != 0) {
    if (means_unsupported(errno) || is_one_of(errno, {EACCES, EROFS})) return false;
    throw SystemError(errno, "make the link", path_of(name));
  }
  // Many disks keep no time for a link, and nothing depends on it.
  ::utimensat(handle_.descriptor(), checked.c_str(), times_with_mtime(mtime_ns).data(), AT_SYMLINK_NOFOLLOW);
  return true;
}

bool Directory::rename(std::string_view name, const Directory& to, std::string_view new_name,
                       IfPresent if_present) const {
  const std::string source = component(*this, name);
  const std::string target = component(to, new_name);
  const int here = handle_.descriptor();
  const int there = to.handle_.descriptor();
  if (if_present == IfPresent::refuse) {
    if (rename_without_replacing(here, source.c_str(), there, target.c_str()) == 0) return true;
    if (errno == EEXIST) return false;
    if (!means_unsupported(errno)) throw SystemError(errno, "create", to.path_of(new_name));
    if (to.status(new_name)) return false;
  }
  if (::renameat(here, source.c_str(), there, target.c_str()) != 0) {
    throw SystemError(errno, "create", to.path_of(new_name));
  }
  return true;
}

int Directory::refusal_to_take_from(const Directory& other) const {
  if (raw_status(handle_).st_dev != raw_status(other.handle_).st_dev) return EXDEV;
#ifdef __linux__
  // Two mounts of one disk share st_dev. Linux compares the mounts before it declines to rename ".".
  if (::renameat(other.handle_.descriptor(), ".", handle_.descriptor(), ".") != 0 && errno == EXDEV) return EXDEV;
#endif
  const bool denied = ::faccessat(handle_.descriptor(), ".", W_OK | X_OK, AT_EACCESS) != 0;
  return denied && is_one_of(errno, {EACCES, EROFS}) ? errno : 0;
}

bool Directory::set_mode(std::uint16_t mode) const {
  return handle_.set_mode(static_cast<std::uint16_t>(mode | (raw_status(handle_).st_mode & (S_ISGID | S_ISVTX))));
}

void Directory::remove(std::string_view name) const {
  if (::unlinkat(handle_.descriptor(), component(*this, name).c_str(), 0) != 0 && errno != ENOENT) {
    throw SystemError(errno, "remove", path_of(name));
  }
}

bool Directory::remove_if_empty(std::string_view name) const {
  if (::unlinkat(handle_.descriptor(), component(*this, name).c_str(), AT_REMOVEDIR) == 0) return true;
  if (is_one_of(errno, {ENOENT, ENOTEMPTY, EEXIST})) return false;
  throw SystemError(errno, "remove", path_of(name));
}

std::optional<std::uint64_t> Directory::free_space() const {
#ifdef __APPLE__
  // Here statvfs() counts blocks in 32 bits, which a large disk overflows.
  struct statfs info{};
  if (::fstatfs(handle_.descriptor(), &info) != 0 || info.f_blocks == 0) return std::nullopt;
  return info.f_bavail * info.f_bsize;
#else
  struct statvfs info{};
  if (::fstatvfs(handle_.descriptor(), &info) != 0 || info.f_blocks == 0) return std::nullopt;
  return std::uint64_t{info.f_bavail} * info.f_frsize;
#endif
}

bool Directory::sync_whole_disk() const {
#ifdef __linux__
  // FUSE and network mounts accept syncfs() without passing it on, and an overlay drops the errors of the disk below
  // it.
  struct statfs info{};
  utsname system{};
  if (::fstatfs(handle_.descriptor(), &info) != 0 || ::uname(&system) != 0) return false;
  constexpr int kXfs = 0x58465342;
  const std::initializer_list<int> local{EXT4_SUPER_MAGIC, static_cast<int>(BTRFS_SUPER_MAGIC), TMPFS_MAGIC, kXfs};
  // Linux has reported failed writes of data here since 5.8, and those of the journal since 5.17.
  if (!is_one_of(static_cast<int>(info.f_type), local) || natural_less(system.release, "5.17")) return false;
  if (::syncfs(handle_.descriptor()) == 0) return true;
  if (means_unsupported(errno)) return false;
  // An error is reported only once, so a sync of each file would now succeed.
  throw SystemError(errno, "sync", handle_.name());
#else
  return false;
#endif
}

void Directory::flush_disk() const {
#ifdef __APPLE__
  if (::fcntl(handle_.descriptor(), F_FULLFSYNC) != 0 && errno == EIO) throw SystemError(EIO, "sync", handle_.name());
#endif
}

}  // namespace ptx::fs
