#include "sender/piping/worker_pool.hpp"

#include <algorithm>

#include "common/model/limits.hpp"
#include "ptx/ptx.hpp"

namespace ptx::sender {
namespace {

/// A receiver's most lanes, its hash requests, and room for replies that are ending.
constexpr std::size_t kMostWorkers = kMostStreams + 16;

}  // namespace

void WorkerPool::submit(Job job) {
  const std::lock_guard lock(mutex_);
  if (jobs_.size() == kMostWorkers) jobs_.pop_front();
  jobs_.push_back(std::move(job));
  submitted_.notify_one();
  if (running_.size() + jobs_.size() <= workers_) return;
  if (workers_ < kMostWorkers) {
    ++workers_;
    threads_.spawn([this] { work(); });
    return;
  }
  const auto oldest = std::find_if(running_.begin(), running_.end(), [](Stop* stop) { return !stop->requested(); });
  if (oldest != running_.end()) (*oldest)->request();
}

void WorkerPool::work() {
  const Stop::Waker waker(threads_.stop(), [this] {
    const std::lock_guard lock(mutex_);
    submitted_.notify_all();
  });
  while (!threads_.stop().requested()) {
    Stop eviction(&threads_.stop());
    run_jobs(eviction);
  }
}

void WorkerPool::run_jobs(Stop& stop) {
  std::unique_lock lock(mutex_);
  while (!stop.requested()) {
    submitted_.wait(lock, [&] { return !jobs_.empty() || threads_.stop().requested(); });
    if (threads_.stop().requested()) return;
    const Job job = std::move(jobs_.front());
    jobs_.pop_front();
    const auto place = running_.insert(running_.end(), &stop);
    lock.unlock();
    std::exception_ptr failure;
    try {
      job(stop);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::cancelled) failure = std::current_exception();
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    running_.erase(place);
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace ptx::sender
