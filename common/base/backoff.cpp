#include "common/base/backoff.hpp"

#include <algorithm>
#include <random>

namespace ptx {

Backoff::Backoff() {
  thread_local std::random_device device;  // Opening one is slow in a virtual machine, and each request has a Backoff.
  random_ = device();
}

Duration Backoff::next() {
  std::minstd_rand generator(random_);
  const double share = std::uniform_real_distribution(0.5, 1.0)(generator);
  random_ = static_cast<std::uint32_t>(generator());
  const Duration pause = from_seconds(to_seconds(ceiling_) * share);
  ceiling_ = std::min(2 * ceiling_, kLongest);
  return pause;
}

}  // namespace ptx
