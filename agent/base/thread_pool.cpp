#include "base/thread_pool.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

namespace podstage {

std::size_t parallel_jobs() { return std::clamp(std::thread::hardware_concurrency(), 2U, 4U); }

ThreadPool::ThreadPool(std::size_t threads, Priority priority) {
  while (threads_.size() < threads) {
    threads_.emplace_back([this, priority](const std::stop_token& stop) {
      // On Linux, both are for this thread alone.
      const sched_param none{};
      if (priority == Priority::low) std::ignore = ::nice(10);
      if (priority == Priority::idle) ::sched_setscheduler(0, SCHED_IDLE, &none);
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

void ThreadPool::pause() {
  const std::scoped_lock lock(mutex_);
  is_paused_ = true;
}

void ThreadPool::resume() {
  const std::scoped_lock lock(mutex_);
  is_paused_ = false;
  changed_.notify_all();
}

void ThreadPool::wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return unfinished_ == 0; });
  if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
}

void ThreadPool::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !is_paused_ && !queue_.empty(); }) && !stop.stop_requested()) {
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
