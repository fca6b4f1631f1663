#pragma once

#include <memory>

#include "common/store/object_store.hpp"

namespace ptx::store::gcs {

/// A bucket of Google Cloud Storage. It takes the server and the credentials from the environment.
std::unique_ptr<ObjectStore> make_store(const Location& location, Session& session);

}  // namespace ptx::store::gcs
