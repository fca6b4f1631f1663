// Helpers that file.cpp and directory.cpp share.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <initializer_list>

#include "common/fs/file.hpp"

namespace ptx::fs {

inline constexpr int kOpenFlags = O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
inline constexpr std::int64_t kNanosecondsPerSecond = 1'000'000'000;

Status to_status(const struct stat& info);

template <typename Call>
auto uninterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

inline bool is_one_of(int code, std::initializer_list<int> codes) {
  return std::find(codes.begin(), codes.end(), code) != codes.end();
}

inline bool means_absent(int code) { return is_one_of(code, {ENOENT, ENOTDIR, ELOOP}); }

/// exFAT, SMB and FUSE mounts each have their own way to say that they lack a feature.
inline bool means_unsupported(int code) { return is_one_of(code, {EPERM, ENOSYS, ENOTSUP, EOPNOTSUPP, EINVAL}); }

/// The argument of futimens() that sets mtime alone.
inline std::array<timespec, 2> times_with_mtime(std::int64_t mtime_ns) {
  const std::int64_t remainder = mtime_ns % kNanosecondsPerSecond;
  const std::int64_t borrow = remainder < 0 ? 1 : 0;
  std::array<timespec, 2> times{};
  times[0].tv_nsec = UTIME_OMIT;
  times[1].tv_sec = mtime_ns / kNanosecondsPerSecond - borrow;
  times[1].tv_nsec = remainder + borrow * kNanosecondsPerSecond;
  return times;
}

}  // namespace ptx::fs
