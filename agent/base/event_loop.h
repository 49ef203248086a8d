#pragma once

#include <systemd/sd-event.h>

#include <functional>

#include "base/clock.h"
#include "base/handle.h"

namespace podstage {

// Disabled as well as released: another reference must not keep a dead object's callback armed.
using EventSource = Handle<sd_event_source, sd_event_source_disable_unref>;
using Callback = std::function<void()>;

// One sd-event loop. Everything but post() belongs to the thread that runs it.
class EventLoop {
 public:
  // Throws std::system_error when the process is out of descriptors or memory, as do Timer and ReadWatch.
  EventLoop();

  // Runs until `stop` fires or quit() is called, and feeds systemd's watchdog meanwhile.
  [[nodiscard]] Result<> run(const std::stop_token& stop);
  void quit();
  // From any thread: have the loop call `callback`.
  void post(Callback callback);

  [[nodiscard]] sd_event* get() const { return loop_.get(); }

 private:
  void run_posted();

  Handle<sd_event, sd_event_unref> loop_;
  Fd wakeup_;
  EventSource wakeup_source_;
  std::mutex mutex_;
  std::vector<Callback> posted_;
};

// Calls back once for each start; a new start replaces one that is still pending.
class Timer {
 public:
  Timer(EventLoop& loop, Callback callback) : loop_(loop), callback_(std::move(callback)) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  void start(Duration delay);
  // By the calendar, so it also fires when the clock is set past `time`.
  void start_at(WallClock::time_point time);
  void cancel() { source_.reset(); }

 private:
  void arm(clockid_t clock, std::chrono::nanoseconds since_epoch);

  EventLoop& loop_;
  Callback callback_;
  EventSource source_;
};

// Calls back whenever a descriptor, which it does not own, can be read.
class ReadWatch {
 public:
  ReadWatch(EventLoop& loop, int descriptor, Callback callback);
  ReadWatch(const ReadWatch&) = delete;
  ReadWatch& operator=(const ReadWatch&) = delete;

 private:
  Callback callback_;
  EventSource source_;
};

// Calls back when the clock has been set by more than ten minutes, in either direction.
class ClockWatch {
 public:
  ClockWatch(EventLoop& loop, Callback callback);

 private:
  void arm();

  Fd timer_;
  Duration offset_{};  // Between the clock and the time since the boot.
  ReadWatch watch_;
};

}  // namespace podstage
