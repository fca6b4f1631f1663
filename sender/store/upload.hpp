#pragma once

#include "common/gcs/connection.hpp"
#include "sender/store/object_body.hpp"

namespace ptx::sender {

struct NewObject {
  std::string name;
  gcs::Generation replaces = 0;  ///< The write happens only if this generation is live, or for 0 if none is.
  gcs::Attributes attributes;
};

/// Writes one object over however bad a link, and returns it once the bucket has committed it with the body's size
/// and CRC32C. Returns nothing if `replaces` does not hold, which may be because an answer to this very upload was
/// lost. A large object that has an mtime resumes after a restart. Throws gcs::Refusal, and what the body throws.
std::optional<gcs::Object> upload(gcs::Connection& connection, NewObject object, ObjectBody& body);

/// This rules out damage on the way, and proves nothing about an object from elsewhere.
bool has_size_and_checksum(const gcs::Object& object, ObjectBody& body);

}  // namespace ptx::sender
