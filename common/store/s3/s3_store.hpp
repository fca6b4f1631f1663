#pragma once

#include <memory>

#include "common/store/object_store.hpp"

namespace ptx::store::s3 {

/// A bucket that speaks the S3 API. It takes the server and the keys from the AWS variables and files, or from
/// `profile` alone.
std::unique_ptr<ObjectStore> make_store(const Location& location, Session& session, const std::string& profile = "");

}  // namespace ptx::store::s3
