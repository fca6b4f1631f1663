#include "common/fs/mount.hpp"

#ifdef __APPLE__
#include <sys/mount.h>
#else
#include <sys/vfs.h>
#endif

#include "common/fs/system_call.hpp"

namespace ptx::fs {

bool may_be_remote(const std::string& path) {
  struct statfs info{};
  if (uninterrupted([&] { return ::statfs(path.c_str(), &info); }) != 0) return !means_absent(errno);
#ifdef __APPLE__
  return (info.f_flags & MNT_LOCAL) == 0 || std::string_view(info.f_fstypename).find("fuse") != std::string_view::npos;
#else
  constexpr int kFuse = 0x65735546;
  constexpr int kNfs = 0x6969;
  constexpr int kPlan9 = 0x01021997;
  constexpr int kCifs = static_cast<int>(0xFF534D42);
  constexpr int kSmb2 = static_cast<int>(0xFE534D42);
  return is_one_of(static_cast<int>(info.f_type), {kFuse, kNfs, kPlan9, kCifs, kSmb2});
#endif
}

}  // namespace ptx::fs
