#include "service/job_queue.h"

namespace podstage {

void JobQueue::add(Job job) {
  jobs_.push_back(std::move(job));
  if (jobs_.size() == 1) start_next();
}

void JobQueue::start_next() {
  thread_ = std::jthread([this, work = jobs_.front().work](const std::stop_token& stop) {
    loop_.post([this, outcome = work(stop)] {
      thread_.join();
      jobs_.front().done(outcome);
      jobs_.pop_front();
      busy() ? start_next() : on_idle_();
    });
  });
}

}  // namespace podstage
