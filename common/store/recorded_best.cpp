#include "common/store/recorded_best.hpp"

#include <algorithm>

#include "common/checkpoint/wholeness.hpp"
#include "common/store/compare.hpp"

namespace ptx::store {

std::string read_recorded_best(ObjectStore& store, const Object& trainer_state, const Stop& stop) {
  std::string best;
  const auto decode = [&](Bytes& bytes) {
    const auto read = [&](std::uint64_t offset, MutableByteView into) {
      std::copy_n(&bytes[offset], into.size(), into.begin());
    };
    best = checkpoint::best_checkpoint_in({bytes.size(), read});
  };
  if (trainer_state.size <= checkpoint::kMostJsonBytes) read_and_decode(store, trainer_state, decode, stop);
  return best;
}

}  // namespace ptx::store
