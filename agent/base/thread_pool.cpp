#include "base/thread_pool.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

namespace podstage {

std::size_t parallel_jobs() { return std::clamp(std::thread::hardware_concurrency(), 2U, 4U); }

ThreadPool::ThreadPool(std::size_t threads, Priority priority) {
  while (threads_.size() < threads) {
    threads_.emplace_back([this, priority](const std::stop_token& stop) {
      if (priority == Priority::low) std::ignore = ::nice(10);  // On Linux, of this thread alone.
      work(stop);
    });
  }
}

void ThreadPool::add(std::function<void()> task, int rank) {
  const std::scoped_lock lock(mutex_);
  queue_.emplace(rank, std::move(task));
  ++unfinished_;
  changed_.notify_all();
}

void ThreadPool::wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return unfinished_ == 0; });
  if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
}

void ThreadPool::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !queue_.empty(); }) && !stop.stop_requested()) {
    const std::function<void()> task = std::move(queue_.extract(queue_.begin()).mapped());
    lock.unlock();
    std::exception_ptr thrown;
    try {
      task();
    } catch (...) {
      thrown = std::current_exception();
    }
    lock.lock();
    if (!thrown_) thrown_ = thrown;
    --unfinished_;
    changed_.notify_all();
  }
}

}  // namespace podstage
