#include "common/fs/mount.hpp"

#ifdef __APPLE__
#include <sys/mount.h>
#else
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#endif

#include "common/fs/path.hpp"
#include "common/platform/posix/system_call.hpp"

namespace ptx::fs {
namespace {

std::optional<dev_t> device_of(std::string_view folder) {
  struct stat status{};
  return ::stat((std::string(folder) + '/').c_str(), &status) == 0 ? std::optional(status.st_dev) : std::nullopt;
}

bool is_fuse(const struct statfs& info) {
#ifdef __APPLE__
  return std::string_view(info.f_fstypename).find("fuse") != std::string_view::npos;
#else
  return info.f_type == 0x65735546;
#endif
}

/// What comes through FUSE and has a device is exFAT or NTFS.
bool has_device([[maybe_unused]] const Directory& folder, [[maybe_unused]] const struct statfs& info) {
#ifdef __APPLE__
  return (info.f_flags & MNT_LOCAL) != 0;
#else
  struct stat status{};
  return ::fstat(folder.handle().descriptor(), &status) != 0 || major(status.st_dev) != 0;
#endif
}

}  // namespace

bool may_be_remote(const std::string& path) {
  struct statfs info{};
  if (uninterrupted([&] { return ::statfs(path.c_str(), &info); }) != 0) return !means_absent(errno);
#ifdef __APPLE__
  return (info.f_flags & MNT_LOCAL) == 0 || is_fuse(info);
#else
  constexpr int kNfs = 0x6969;
  constexpr int kPlan9 = 0x01021997;
  constexpr int kCifs = static_cast<int>(0xFF534D42);
  constexpr int kSmb2 = static_cast<int>(0xFE534D42);
  return is_fuse(info) || is_one_of(static_cast<int>(info.f_type), {kNfs, kPlan9, kCifs, kSmb2});
#endif
}

bool may_be_object_store(const Directory& folder) {
  struct statfs info{};
  return ::fstatfs(folder.handle().descriptor(), &info) == 0 && is_fuse(info) && !has_device(folder, info);
}

std::optional<std::string> name_in_object_store(const std::string& path) {
  std::string_view top = device_of(path) ? path : parent_of(path);
  if (!may_be_object_store(Directory::open(std::string(top) + '/'))) return std::nullopt;
  while (!top.empty() && device_of(parent_of(top)) == device_of(top)) top = parent_of(top);
  return normalised(path.substr(top.size()));
}

bool is_bare_mount_point(const std::string& path) {
  const std::string_view above = parent_of(path);
  return (above == "/mnt" || above == "/media" || above == "/Volumes") && device_of(path) &&
         device_of(path) == device_of(above);
}

DiskLimits limits_of(const Directory& folder) {
  struct statfs info{};
  if (::fstatfs(folder.handle().descriptor(), &info) != 0) return {};
#ifdef __APPLE__
  // macOS has substitutes of its own, and shows the names as they were given.
  const bool is_fat = std::string_view(info.f_fstypename) == "msdos";
  const bool has_windows_names = false;
#else
  constexpr int kFat = 0x4D44;
  constexpr int kExFat = 0x2011BAB0;
  constexpr int kNtfs = 0x7366746E;
  const bool is_fat = info.f_type == kFat;
  const bool has_windows_names =
      is_one_of(static_cast<int>(info.f_type), {kFat, kExFat, kNtfs}) || (is_fuse(info) && has_device(folder, info));
#endif
  return {has_windows_names, is_fat ? kMostFatFileBytes : UINT64_MAX};
}

}  // namespace ptx::fs
