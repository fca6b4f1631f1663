#pragma once

#include "common/store/gcs/connection.hpp"

namespace ptx::store::gcs {

/// ObjectStore::put(). The bucket commits the object only if it has the body's CRC32C and `replaces` holds.
std::optional<Object> upload(Connection& connection, NewObject object, Body& body);

}  // namespace ptx::store::gcs
