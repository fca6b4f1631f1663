#pragma once

#include "common/store/drive/connection.hpp"

namespace ptx::store::drive {

/// Creates a file with the name, the parent and the time of `file`, whatever else has that name. Returns it once
/// Drive's MD5 of it is the body's.
Item upload(Connection& connection, Item file, Body& body);

}  // namespace ptx::store::drive
