#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "common/store/s3/part_window.hpp"

namespace ptx::store::s3 {

/// Makes the parts of a bucket's uploads wait for room in its window, and for memory. Thread-safe.
class PartBudget {
 public:
  /// Room for one attempt to send a part. One part always has room, however large.
  class Room {
   public:
    Room(PartBudget& budget, std::uint64_t size, const Stop& stop);
    ~Room();
    Room(const Room&) = delete;
    Room& operator=(const Room&) = delete;

    /// Empty at first.
    [[nodiscard]] Bytes& bytes() { return bytes_; }
    /// A part that waits for its answer needs no memory, which is what lets so many wait.
    void free_bytes();

   private:
    PartBudget& budget_;
    std::uint64_t size_;
    std::uint64_t in_memory_;
    Bytes bytes_;
  };

  explicit PartBudget(Clock& clock) : clock_(clock) {}

  /// Returns what `use` makes of the window. Parts that wait notice a change when a share next frees something.
  template <typename Use>
  auto with_window(Use use) {
    const std::lock_guard lock(mutex_);
    return use(window_);
  }

 private:
  [[nodiscard]] bool has_room_for(std::uint64_t size) const;

  Clock& clock_;
  std::mutex mutex_;
  std::condition_variable changed_;
  PartWindow window_;
  std::uint64_t under_way_ = 0;
  std::uint64_t in_memory_ = 0;
  std::vector<Bytes> spare_;  ///< Freed ones would stay with the allocator, once for each thread.
};

}  // namespace ptx::store::s3
