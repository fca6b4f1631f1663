#pragma once

#include "common/store/object_store.hpp"

namespace ptx::store {

/// Reads a plain trainer_state.json, and returns the name of the checkpoint that it records as best, or "". This is
/// for the checkpoints that ptx 1.0.0 or another program stored, which have no note of it. Throws Refusal or Malformed.
std::string read_recorded_best(ObjectStore& store, const Object& trainer_state, const Stop& stop);

}  // namespace ptx::store
