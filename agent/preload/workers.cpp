#include "preload/workers.h"

namespace podstage {

void Workers::add(std::function<void()> task, int rank) {
  const std::scoped_lock lock(mutex_);
  queue_.emplace(rank, std::move(task));
  if (++unfinished_ > threads_.size() && threads_.size() < most_threads_) {
    threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
  changed_.notify_all();
}

void Workers::wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return unfinished_ == 0; });
}

void Workers::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !queue_.empty(); }) && !stop.stop_requested()) {
    const std::function<void()> task = std::move(queue_.extract(queue_.begin()).mapped());
    lock.unlock();
    task();
    lock.lock();
    --unfinished_;
    changed_.notify_all();
  }
}

}  // namespace podstage
