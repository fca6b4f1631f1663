#pragma once

#include <memory>

#include "common/store/object_store.hpp"

namespace ptx::store {

/// The store at an address, once it has answered. Throws ErrorKind::usage for a bad address or setting. `session` must
/// outlive it.
std::unique_ptr<ObjectStore> open(std::string_view url, Action purpose, Session& session,
                                  const std::string& aws_profile = "");
/// The same with ObjectStore::greet_soon().
std::unique_ptr<ObjectStore> open_soon(std::string_view url, Action purpose, Session& session);

}  // namespace ptx::store
