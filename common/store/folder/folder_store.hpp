#pragma once

#include <memory>

#include "common/store/object_store.hpp"

namespace ptx::store::folder {

/// A folder on a disk or a mount, with a file for each object.
std::unique_ptr<ObjectStore> make_store(const Location& location, Session& session);

}  // namespace ptx::store::folder
