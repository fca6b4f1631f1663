#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <mutex>

#include "common/base/thread_group.hpp"

namespace ptx::sender {

/// Runs replies on a bounded number of threads. When all are busy the oldest reply makes
/// way, since the likeliest cause is receivers that died without a word. Thread-safe.
class WorkerPool {
 public:
  using Job = std::function<void(const Stop&)>;

  /// The pool's threads join `threads`, which must end before the pool does.
  explicit WorkerPool(ThreadGroup& threads) : threads_(threads) {}

  /// Never blocks.
  void submit(Job job);

 private:
  void work();
  void run_jobs(Stop& stop);

  ThreadGroup& threads_;
  std::mutex mutex_;
  std::condition_variable submitted_;
  std::deque<Job> jobs_;
  std::list<Stop*> running_;  ///< Oldest first.
  std::size_t workers_ = 0;
};

}  // namespace ptx::sender
