#pragma once

#include <deque>
#include <thread>

#include "base/event_loop.h"

namespace podstage {

// Runs the service's passes one after the other, off the loop's thread. Belongs to the loop's thread.
class JobQueue {
 public:
  using Outcome = Result<std::string>;
  struct Job {
    std::function<Outcome(const std::stop_token&)> work;
    std::function<void(const Outcome&)> done;  // On the loop.
  };

  // `on_idle` runs on the loop whenever the last job has ended.
  JobQueue(EventLoop& loop, Callback on_idle) : loop_(loop), on_idle_(std::move(on_idle)) {}

  void add(Job job);
  // Asks the running job to end; those that wait still run.
  void interrupt() { thread_.request_stop(); }
  [[nodiscard]] bool busy() const { return !jobs_.empty(); }

 private:
  void start_next();

  EventLoop& loop_;
  Callback on_idle_;
  std::deque<Job> jobs_;  // The first is running.
  std::jthread thread_;
};

}  // namespace podstage
