#pragma once

#include <deque>
#include <thread>

#include "base/event_loop.h"

namespace podstage {

// Runs the service's slow work, one job after the other, off the loop's thread. Belongs to the loop's thread.
class JobQueue {
 public:
  enum class Duty { survey, start, request, auto_apply, renewal, runtimes, check };
  // It returns what is to be done on the loop afterwards, and throws nothing.
  using Work = std::function<Callback(const std::stop_token&)>;

  explicit JobQueue(EventLoop& loop) : loop_(loop) {}
  JobQueue(const JobQueue&) = delete;
  JobQueue& operator=(const JobQueue&) = delete;
  ~JobQueue();

  void add(Duty duty, Work work);
  // Whether such a job has yet to begin.
  [[nodiscard]] bool is_waiting(Duty duty) const;
  // Fires the stop token of each such job, begun or not. Each still runs, and reports.
  void cancel(Duty duty);

 private:
  struct Job {
    Duty duty;
    Work work;
    std::stop_source stop;
  };

  void start_next();

  EventLoop& loop_;
  std::deque<Job> jobs_;  // The first is running.
  std::jthread thread_;
};

}  // namespace podstage
