#pragma once

#include "base/clock.h"
#include "base/report.h"

namespace podstage {

// Reports how far a long step has come, a few times a second. For any thread.
class ProgressMeter {
 public:
  ProgressMeter(const Reporter& reporter, std::string step) : reporter_(reporter), step_(std::move(step)) {}
  ProgressMeter(const ProgressMeter&) = delete;
  ProgressMeter& operator=(const ProgressMeter&) = delete;
  ~ProgressMeter();

  // May be called as often as one likes.
  void show(std::uint64_t done, std::uint64_t total);

 private:
  const Reporter& reporter_;
  std::string step_;
  Stopwatch watch_;
  std::mutex mutex_;
  Duration next_{};
};

}  // namespace podstage
