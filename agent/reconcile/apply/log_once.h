#pragma once

#include <mutex>

#include "base/log.h"
#include "base/text.h"

namespace podstage {

// Logs a problem once, however often a retry meets it again. Safe on any thread.
class LogOnce {
 public:
  void warn(event::Id id, const Error& problem) {
    if (is_new(problem)) log::warning(id, problem);
  }
  void note(event::Id id, const Error& problem) {
    if (is_new(problem)) log::info(id, describe(problem));
  }
  // Returns the failure, for passing it on.
  Failure error(event::Id id, const Error& problem, const log::Fields& fields = {}) {
    if (is_new(problem)) log::error(id, problem, fields);
    return fail(problem);
  }
  // Whoever asks anew deserves the answer anew.
  void forget() {
    const std::scoped_lock lock(mutex_);
    said_.clear();
  }

 private:
  bool is_new(const Error& problem) {
    constexpr std::size_t most_remembered = 1000;
    const std::scoped_lock lock(mutex_);
    if (has_item(said_, problem)) return false;
    if (said_.size() >= most_remembered) said_.clear();
    said_.push_back(problem);
    return true;
  }

  std::mutex mutex_;
  std::vector<Error> said_;
};

}  // namespace podstage
