#pragma once

#include <memory>

#include "common/store/object_store.hpp"

namespace ptx::store::hub {

/// One commit of a model or dataset, whose objects are called NAME/PATH. Throws ErrorKind::usage.
std::unique_ptr<ObjectStore> make_store(std::string_view url, Session& session);

}  // namespace ptx::store::hub
