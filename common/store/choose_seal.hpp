#pragma once

#include "common/store/format.hpp"
#include "common/store/names.hpp"
#include "common/store/object_store.hpp"

namespace ptx::store {

/// Sets `seal` if the root has sealed records among `names`, or has none and the options ask for one. Throws if the
/// options have no code or the wrong one, or ask for a seal that the records lack.
void choose_seal(const ObjectStore& store, const RootNames& layout, std::span<const LabelledName> names,
                 std::optional<Seal>& seal);

/// Throws if plain files would go into a sealed upload, or beside one that PTX_CODE opens. Both look like a
/// forgotten --seal.
void refuse_plain_near_sealed(ObjectStore& store);

}  // namespace ptx::store
