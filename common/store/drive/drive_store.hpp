#pragma once

#include <memory>

#include "common/store/object_store.hpp"

namespace ptx::store::drive {

/// A place in Google Drive. It takes the server and the credentials from the environment, and makes first contact,
/// since only Drive can say what path a link stands for.
std::unique_ptr<ObjectStore> make_store(const Location& location, Session& session);

}  // namespace ptx::store::drive
