#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "base/text.h"

namespace podstage {

using SteadyClock = std::chrono::steady_clock;
using Duration = SteadyClock::duration;
using WallClock = std::chrono::system_clock;

class Stopwatch {
 public:
  [[nodiscard]] Duration elapsed() const { return SteadyClock::now() - start_; }
  [[nodiscard]] std::string text() const { return format_duration(elapsed()); }

 private:
  SteadyClock::time_point start_ = SteadyClock::now();
};

// What long work returns when its stop token fires.
[[nodiscard]] inline Failure interrupted() {
  return fail(ErrorKind::interrupted, "interrupted", "run it again, and it continues where it stopped");
}

// The pause between two attempts; it ends early, and fails, when a stop is requested.
[[nodiscard]] inline Result<> pause_for(Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
  if (stop.stop_requested()) return interrupted();
  return {};
}

// The time, for code that waits for minutes or looks ahead for months: a test gives it one that runs faster.
class Clock {
 public:
  virtual ~Clock() = default;
  [[nodiscard]] virtual SteadyClock::time_point now() { return SteadyClock::now(); }
  [[nodiscard]] virtual WallClock::time_point wall_time() { return WallClock::now(); }
  [[nodiscard]] virtual Result<> pause(Duration duration, const std::stop_token& stop) {
    return pause_for(duration, stop);
  }
};

}  // namespace podstage
