#include "common/base/patience.hpp"

#include <algorithm>

namespace ptx {

Duration Patience::quickest() const {
  const std::lock_guard lock(mutex_);
  return recent_.empty() ? Duration::zero() : *std::min_element(recent_.begin(), recent_.end());
}

Duration Patience::slowest() const {
  const std::lock_guard lock(mutex_);
  return recent_.empty() ? Duration::zero() : *std::max_element(recent_.begin(), recent_.end());
}

Duration Patience::usual() const { return std::max(least_, 2 * slowest()); }

Duration Patience::limit() const {
  const std::lock_guard lock(mutex_);
  return factor_ * usual();
}

void Patience::note_answer(Duration waited) {
  constexpr std::size_t kRemembered = 16;
  const std::lock_guard lock(mutex_);
  if (recent_.size() == kRemembered) recent_.pop_front();
  recent_.push_back(waited);
  factor_ = 1;
}

void Patience::note_no_answer(Duration limit) {
  const std::lock_guard lock(mutex_);
  if (limit == this->limit()) factor_ = factor_ >= 4 && limit >= 1min ? 1 : 2 * factor_;
}

}  // namespace ptx
