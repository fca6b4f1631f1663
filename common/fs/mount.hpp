#pragma once

#include <string>

namespace ptx::fs {

/// Whether `path` lies on a FUSE or network mount, or cannot be shown not to. False if nothing has that name.
bool may_be_remote(const std::string& path);

}  // namespace ptx::fs
