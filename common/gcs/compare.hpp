#pragma once

#include "common/gcs/connection.hpp"

namespace ptx::gcs {

/// Gives at least one byte from an offset. They last until the next call.
using ReadAt = std::function<ByteView(std::uint64_t offset)>;

/// Proves that the object holds the first `object.size` bytes of `read`. Size and CRC32C cannot: every file that ends
/// in its own checksum has the same one. This goes by MD5, and downloads an object that has none. Throws Refusal.
bool has_same_bytes(Connection& connection, const Object& object, const ReadAt& read);

}  // namespace ptx::gcs
