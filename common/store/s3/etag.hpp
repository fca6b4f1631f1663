#pragma once

#include "common/store/body.hpp"
#include "common/store/object.hpp"

namespace ptx::store::s3 {

/// The smallest that S3 allows for an object of this size, since a cut loses a whole part. All but the last are equal.
std::uint64_t part_size_for(std::uint64_t object_size);

/// Whether the ETag is the usual MD5 of these bytes, or of their parts for one of the usual part sizes. An ETag need be
/// neither, so false proves nothing.
bool etag_fits(const Object& object, const ReadAt& read);

}  // namespace ptx::store::s3
