#pragma once

#include <string>

#include "common/fs/directory.hpp"

namespace ptx::fs {

/// Whether `path` lies on a FUSE or network mount, or cannot be shown not to. False if nothing has that name.
bool may_be_remote(const std::string& path);

/// Whether `folder` lies on a FUSE mount with no disk behind it. That may be an object store, which uploads a whole
/// file each time that it is closed, or takes writes only in order.
bool may_be_object_store(const Directory& folder);

}  // namespace ptx::fs
