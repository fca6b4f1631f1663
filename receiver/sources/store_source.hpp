#pragma once

#include "common/store/object_store.hpp"
#include "receiver/source.hpp"

namespace ptx::receiver {

/// How to treat what a running watch has yet to upload: wait for it, leave it out, or name it as unfinished.
enum class OnWatch { follow, take_finished, look_once };

NotFound nothing_at(const store::Location& location);

/// A source for the store's location: that object, or everything under it. One that `verifies` reads the objects that
/// the store cannot vouch for. `store` must outlive the source.
std::unique_ptr<Source> open_store_source(store::ObjectStore& store, OnWatch on_watch = OnWatch::follow,
                                          bool verifies = false);

}  // namespace ptx::receiver
