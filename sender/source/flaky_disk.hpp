#pragma once

#include <array>

#include "common/base/clock.hpp"
#include "common/fs/file.hpp"

namespace ptx::sender {

inline constexpr std::array<Duration, 3> kFlakyDiskPauses{50ms, 300ms, 1s};

/// Runs `operation`, and again after pauses if it fails as a network mount does in passing.
template <typename Operation>
auto despite_flaky_disk(Clock& clock, const Stop& stop, Operation operation) {
  for (const Duration pause : kFlakyDiskPauses) {
    try {
      return operation();
    } catch (const fs::SystemError& error) {
      if (!error.may_pass()) throw;
    }
    clock.sleep(pause, stop);
  }
  return operation();
}

}  // namespace ptx::sender
