// Which checkpoints may be deleted from a store. No I/O.
#pragma once

#include <functional>

#include "common/checkpoint/runs.hpp"

namespace ptx::sender {

/// What only the store can tell about a checkpoint. It is asked as little as possible.
struct StoredEvidence {
  /// Whether every object is there as it was recorded.
  std::function<bool(const checkpoint::Save&)> is_confirmed;
  /// The name of the checkpoint that this one records as best, or "".
  std::function<std::string(const checkpoint::Save&)> best_in;
};

/// The confirmed checkpoints that are called `checkpoint-N` or declared, and are older than `keep_last` confirmed ones
/// of their run. The best one stays, and so does whatever a link leads to. Age goes both by step and by time. `saves`
/// are those of `entries`, and `keep_last` is at least 1.
std::vector<const checkpoint::Save*> choose_to_prune(std::span<const Entry> entries,
                                                     std::span<const checkpoint::Save> saves, unsigned keep_last,
                                                     const StoredEvidence& evidence);

}  // namespace ptx::sender
