#pragma once

#include "base/clock.h"

namespace podstage {

// Shows how far a long step has come: a bar on a terminal, STATUS= under systemd. For any thread.
class Progress {
 public:
  explicit Progress(std::string step) : step_(std::move(step)) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // May be called as often as one likes.
  void show(std::uint64_t done, std::uint64_t total);

 private:
  std::string step_;
  Stopwatch watch_;
  std::mutex mutex_;
  Duration next_{};
};

}  // namespace podstage
