#pragma once

#include <optional>
#include <string>

#include "common/fs/directory.hpp"

namespace ptx::fs {

/// Whether `path` lies on a FUSE or network mount, or cannot be shown not to. False if nothing has that name.
bool may_be_remote(const std::string& path);

/// Whether `folder` lies on a FUSE mount with no disk behind it. That may be an object store, which uploads a whole
/// file each time that it is closed, or takes writes only in order.
bool may_be_object_store(const Directory& folder);

/// The path from the top of such a mount, or nothing if `path` is on another disk. `path` is absolute, without links.
std::optional<std::string> name_in_object_store(const std::string& path);

/// Whether `path` is a folder where disks are mounted by custom, as /mnt/nas is, and none is there now.
bool is_bare_mount_point(const std::string& path);

inline constexpr std::uint64_t kMostFatFileBytes = 0xFFFF'FFFF;

struct DiskLimits {
  bool has_windows_names = false;  ///< See windows_names.hpp.
  std::uint64_t most_file_bytes = UINT64_MAX;
};

DiskLimits limits_of(const Directory& folder);

}  // namespace ptx::fs
