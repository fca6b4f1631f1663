#include "common/base/thread_group.hpp"

#include <utility>

#include "common/platform/threads.hpp"
#include "ptx/ptx.hpp"

namespace ptx {
ThreadGroup::~ThreadGroup() { stop_and_wait(); }

void ThreadGroup::stop_and_wait() {
  stop_.request();
  join_all();
}

void ThreadGroup::spawn(std::function<void()> work) {
  const auto fail = [this] {
    {
      const std::lock_guard lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
    stop_.request();
  };
  const std::lock_guard lock(mutex_);
  threads_.emplace_back([this, fail, work = std::move(work)] {
    platform::block_io_signals();
    try {
      work();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::cancelled || !stop_.requested()) fail();
    } catch (...) {
      fail();
    }
  });
}

void ThreadGroup::join() {
  join_all();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadGroup::join_all() {
  for (;;) {
    std::vector<std::thread> running;
    {
      const std::lock_guard lock(mutex_);
      running.swap(threads_);
    }
    if (running.empty()) return;
    for (std::thread& thread : running) thread.join();
  }
}

}  // namespace ptx
