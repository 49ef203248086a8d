#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

namespace podstage {

// How many threads one kind of work gets.
[[nodiscard]] std::size_t parallel_jobs();

// Runs tasks on a few threads: the lowest rank first, then in order of arrival. Destroying it drops those not begun.
class ThreadPool {
 public:
  enum class Priority { normal, low, idle };

  // The threads start here, as one started later would inherit the priority of whoever adds a task.
  explicit ThreadPool(std::size_t threads, Priority priority = Priority::normal);

  void add(std::function<void()> task, int rank = 0);
  // While it is paused, no task begins.
  void pause();
  void resume();
  // Until every task has ended. Throws what the first of them has thrown.
  void wait();

 private:
  void work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::multimap<int, std::function<void()>> queue_;
  std::size_t unfinished_ = 0;
  bool is_paused_ = false;
  std::exception_ptr thrown_;
  std::vector<std::jthread> threads_;
};

}  // namespace podstage
