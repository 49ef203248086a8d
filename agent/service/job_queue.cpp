#include "service/job_queue.h"

namespace podstage {

JobQueue::~JobQueue() {
  if (!jobs_.empty()) jobs_.front().stop.request_stop();
}

void JobQueue::add(Duty duty, Work work) {
  jobs_.push_back({duty, std::move(work)});
  if (jobs_.size() == 1) start_next();
}

bool JobQueue::is_waiting(Duty duty) const {
  return !jobs_.empty() && std::any_of(jobs_.begin() + 1, jobs_.end(),
                                       [&](const Job& job) { return job.duty == duty && !job.stop.stop_requested(); });
}

void JobQueue::cancel(Duty duty) {
  for (Job& job : jobs_) {
    if (job.duty == duty) job.stop.request_stop();
  }
}

void JobQueue::start_next() {
  thread_ = std::jthread([this, job = jobs_.front()] {
    loop_.post([this, afterwards = job.work(job.stop.get_token())] {
      thread_.join();
      afterwards();
      jobs_.pop_front();
      if (!jobs_.empty()) start_next();
    });
  });
}

}  // namespace podstage
