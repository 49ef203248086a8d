#include "base/event_loop.h"

#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <system_error>

namespace podstage {
namespace {

void require_sd(int code) {
  if (code < 0) throw std::system_error(-code, std::generic_category(), "cannot set up the event loop");
}

// On a copy, since a callback may destroy its owner.
int call_back(void* callback) {
  const Callback copy = *static_cast<Callback*>(callback);
  copy();
  return 0;
}

}  // namespace

EventLoop::EventLoop() : wakeup_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!wakeup_) require_sd(-errno);
  sd_event* loop = nullptr;
  require_sd(sd_event_new(&loop));
  loop_.reset(loop);
  const auto on_wakeup = [](sd_event_source*, int, std::uint32_t, void* self) {
    static_cast<EventLoop*>(self)->run_posted();
    return 0;
  };
  sd_event_source* source = nullptr;
  require_sd(sd_event_add_io(loop, &source, wakeup_.get(), EPOLLIN, on_wakeup, this));
  wakeup_source_.reset(source);
}

Result<> EventLoop::run(const std::stop_token& stop) {
  const std::stop_callback on_stop(stop, [this] { post([this] { quit(); }); });
  int code = sd_event_set_watchdog(get(), 1);
  if (code >= 0) code = sd_event_loop(get());
  if (code < 0) return os_failure(-code, "run the event loop");
  return {};
}

void EventLoop::quit() { sd_event_exit(get(), 0); }

void EventLoop::post(Callback callback) {
  const std::scoped_lock lock(mutex_);
  posted_.push_back(std::move(callback));
  ::eventfd_write(wakeup_.get(), 1);
}

void EventLoop::run_posted() {
  eventfd_t count = 0;
  ::eventfd_read(wakeup_.get(), &count);
  std::vector<Callback> callbacks;
  {
    const std::scoped_lock lock(mutex_);
    callbacks.swap(posted_);
  }
  for (const Callback& callback : callbacks) callback();
}

void Timer::start(Duration delay) { arm(CLOCK_MONOTONIC, (SteadyClock::now() + delay).time_since_epoch()); }

void Timer::start_at(WallClock::time_point time) { arm(CLOCK_REALTIME, time.time_since_epoch()); }

void Timer::arm(clockid_t clock, std::chrono::nanoseconds since_epoch) {
  constexpr std::uint64_t accuracy_microseconds = 1000;  // The default is a quarter of a second.
  const auto microseconds = static_cast<std::uint64_t>(since_epoch.count() / 1000);
  const auto on_time = [](sd_event_source*, std::uint64_t, void* callback) { return call_back(callback); };
  sd_event_source* source = nullptr;
  require_sd(sd_event_add_time(loop_.get(), &source, clock, microseconds, accuracy_microseconds, on_time, &callback_));
  source_.reset(source);
}

ReadWatch::ReadWatch(EventLoop& loop, int descriptor, Callback callback) : callback_(std::move(callback)) {
  const auto on_input = [](sd_event_source*, int, std::uint32_t, void* target) { return call_back(target); };
  sd_event_source* source = nullptr;
  require_sd(sd_event_add_io(loop.get(), &source, descriptor, EPOLLIN, on_input, &callback_));
  source_.reset(source);
}

ClockWatch::ClockWatch(EventLoop& loop, Callback callback)
    : timer_(::timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK)),
      watch_(loop, timer_.get(), [this, callback = std::move(callback)] {
        const Duration before = offset_;
        arm();
        if (std::chrono::abs(offset_ - before) > std::chrono::minutes(10)) callback();
      }) {
  arm();
}

// The timer never expires, but the kernel cancels it when the clock is set.
void ClockWatch::arm() {
  const itimerspec never{.it_value = {.tv_sec = std::numeric_limits<time_t>::max()}};
  ::timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET, &never, nullptr);
  offset_ = WallClock::now().time_since_epoch() - SteadyClock::now().time_since_epoch();
}

}  // namespace podstage
