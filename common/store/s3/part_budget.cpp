#include "common/store/s3/part_budget.hpp"

#include <utility>

namespace ptx::store::s3 {

bool PartBudget::has_room_for(std::uint64_t size) const {
  constexpr std::uint64_t kMostInMemory = 60 * kMiB;
  return (in_memory_ == 0 || in_memory_ + size <= kMostInMemory) &&
         (under_way_ == 0 || under_way_ + size <= window_.bytes(clock_.now()));
}

PartBudget::Room::Room(PartBudget& budget, std::uint64_t size, const Stop& stop)
    : budget_(budget), size_(size), in_memory_(size) {
  const Stop::Waker waker(stop, [&] {
    const std::lock_guard lock(budget.mutex_);
    budget.changed_.notify_all();
  });
  std::unique_lock lock(budget.mutex_);
  budget.changed_.wait(lock, [&] { return stop.requested() || budget.has_room_for(size); });
  stop.check();
  if (!budget.spare_.empty()) {
    if (budget.spare_.back().capacity() == size) bytes_ = std::move(budget.spare_.back());
    budget.spare_.pop_back();
  }
  bytes_.clear();
  bytes_.reserve(size);
  budget.under_way_ += size;
  budget.in_memory_ += size;
}

PartBudget::Room::~Room() {
  const std::lock_guard lock(budget_.mutex_);
  budget_.in_memory_ -= in_memory_;
  budget_.under_way_ -= size_;
  if (budget_.under_way_ == 0) budget_.spare_.clear();
  budget_.changed_.notify_all();
}

void PartBudget::Room::free_bytes() {
  const std::lock_guard lock(budget_.mutex_);
  budget_.spare_.push_back(std::move(bytes_));
  budget_.in_memory_ -= std::exchange(in_memory_, 0);
  budget_.changed_.notify_all();
}

}  // namespace ptx::store::s3
