// Stands between ptx and glibc's file calls, through LD_PRELOAD. Each call may fail, and each change is journalled.
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "tests/shim/disk.hpp"

// glibc's own version of a function.
#define REAL(function) reinterpret_cast<decltype(&(function))>(::dlsym(RTLD_NEXT, #function))

using namespace ptx::shim;

namespace {

int open_in(int folder, const char* given, int flags, va_list rest) {
  const bool creates = (flags & O_CREAT) != 0;
  const mode_t mode = creates ? va_arg(rest, mode_t) : 0;
  const std::string name = stored_name(folder, given);
  const std::string path = path_of(folder, name);
  if (fails(creates ? "create" : "open", path)) return -1;
  const Change change(path);
  const bool is_new = creates && inode_of(folder, name) == 0;
  const int file = REAL(openat64)(folder, name.c_str(), flags, mode);
  if (file >= 0 && is_new) change.record("create", inode_of(folder), hex(name), inode_of(file));
  return file;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones
extern "C" {

int open64(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int file = open_in(AT_FDCWD, path, flags, rest);
  va_end(rest);
  return file;
}

int openat64(int folder, const char* name, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int file = open_in(folder, name, flags, rest);
  va_end(rest);
  return file;
}

// Only a file that is open for writing can fail here, and its descriptor is gone even then.
int close(int file) {
  const bool writable = (::fcntl(file, F_GETFL) & O_ACCMODE) != O_RDONLY;
  const int error = writable && fails("close", path_of(file)) ? errno : 0;
  const int result = close_directly(file);
  if (error == 0) return result;
  errno = error;
  return -1;
}

ssize_t pread64(int file, void* bytes, size_t size, off64_t offset) {
  return fails("read", path_of(file)) ? -1 : REAL(pread64)(file, bytes, size, offset);
}

dirent64* readdir64(DIR* stream) { return fails("list", path_of(::dirfd(stream))) ? nullptr : REAL(readdir64)(stream); }

int fstatat64(int folder, const char* given, struct stat64* status, int flags) noexcept {
  const std::string name = stored_name(folder, given);
  return fails("stat", path_of(folder, name)) ? -1 : REAL(fstatat64)(folder, name.c_str(), status, flags);
}

int stat64(const char* path, struct stat64* status) noexcept { return fstatat64(AT_FDCWD, path, status, 0); }

int fstat64(int file, struct stat64* status) noexcept {
  return fails("fstat", path_of(file)) ? -1 : REAL(fstat64)(file, status);
}

char* realpath(const char* path, char* resolved) noexcept {
  if (fails("realpath", path_of(AT_FDCWD, path))) return nullptr;
  // dlsym() may find the oldest version, which does not allocate.
  return resolved == nullptr ? ::canonicalize_file_name(path) : REAL(realpath)(path, resolved);
}

ssize_t readlinkat(int folder, const char* given, char* target, size_t size) noexcept {
  return REAL(readlinkat)(folder, stored_name(folder, given).c_str(), target, size);
}

int fstatvfs64(int file, struct statvfs64* status) noexcept {
  const int result = REAL(fstatvfs64)(file, status);
  if (result == 0 && free_bytes() && covers(path_of(file))) status->f_bavail = *free_bytes() / status->f_frsize;
  return result;
}

int fchmod(int file, mode_t mode) noexcept { return fails("chmod", path_of(file)) ? -1 : REAL(fchmod)(file, mode); }

int futimens(int file, const timespec times[2]) noexcept {
  return fails("utime", path_of(file)) ? -1 : REAL(futimens)(file, times);
}

int flock(int file, int operation) noexcept {
  return fails("flock", path_of(file)) ? -1 : REAL(flock)(file, operation);
}

ssize_t pwrite64(int file, const void* bytes, size_t size, off64_t offset) {
  const std::string path = path_of(file);
  if (fails("write", path)) return -1;
  const Change change(path);
  const ssize_t count = REAL(pwrite64)(file, bytes, size, offset);
  if (count <= 0) return count;
  change.record("write", inode_of(file), offset, hex({static_cast<const char*>(bytes), static_cast<size_t>(count)}));
  return count;
}

int ftruncate64(int file, off64_t size) noexcept {
  const std::string path = path_of(file);
  if (fails("truncate", path)) return -1;
  const Change change(path);
  if (REAL(ftruncate64)(file, size) != 0) return -1;
  change.record("truncate", inode_of(file), size);
  return 0;
}

// The two syncs only reach the journal: the tests cut no real power, and a real syncfs() waits for every other test.
int fsync(int file) {
  const std::string path = path_of(file);
  if (fails("sync", path)) return -1;
  Change(path).record("sync", inode_of(file));
  return 0;
}

int syncfs(int file) noexcept {
  const std::string path = path_of(file);
  if (fails("syncfs", path)) return -1;
  Change(path).record("syncfs");
  return 0;
}

int mkdirat(int folder, const char* given, mode_t mode) noexcept {
  const std::string name = stored_name(folder, given);
  const std::string path = path_of(folder, name);
  if (fails("mkdir", path)) return -1;
  const Change change(path);
  if (REAL(mkdirat)(folder, name.c_str(), mode) != 0) return -1;
  change.record("mkdir", inode_of(folder, name + "/.."), hex(path.substr(path.rfind('/') + 1)), inode_of(folder, name));
  return 0;
}

int mkdir(const char* path, mode_t mode) noexcept {
  std::string trimmed = path;
  trimmed.erase(trimmed.find_last_not_of('/') + 1);
  return mkdirat(AT_FDCWD, trimmed.c_str(), mode);
}

int symlinkat(const char* target, int folder, const char* given) noexcept {
  const std::string name = stored_name(folder, given);
  const std::string path = path_of(folder, name);
  if (fails("symlink", path)) return -1;
  const Change change(path);
  if (REAL(symlinkat)(target, folder, name.c_str()) != 0) return -1;
  change.record("symlink", inode_of(folder), hex(name), hex(target));
  return 0;
}

int renameat2(int from, const char* given, int to, const char* new_given, unsigned flags) noexcept {
  const std::string name = stored_name(from, given);
  const std::string new_name = stored_name(to, new_given);
  const std::string path = path_of(to, new_name);
  if (fails(flags == 0 ? "rename" : "rename_new", path)) return -1;
  const Change change(path);
  if (REAL(renameat2)(from, name.c_str(), to, new_name.c_str(), flags) != 0) return -1;
  change.record("rename", inode_of(from), hex(name), inode_of(to), hex(new_name));
  return 0;
}

int renameat(int from, const char* name, int to, const char* new_name) noexcept {
  return renameat2(from, name, to, new_name, 0);
}

int unlinkat(int folder, const char* given, int flags) noexcept {
  const std::string name = stored_name(folder, given);
  const std::string path = path_of(folder, name);
  if (fails("unlink", path)) return -1;
  const Change change(path);
  if (REAL(unlinkat)(folder, name.c_str(), flags) != 0) return -1;
  change.record("unlink", inode_of(folder), hex(name));
  return 0;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
