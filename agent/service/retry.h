#pragma once

#include "base/event_loop.h"

namespace podstage {

// One duty's timer for trying again, with a pause that doubles up to a minute. Belongs to the loop's thread.
class Retry {
 public:
  Retry(EventLoop& loop, Duration first_pause, Callback on_due)
      : first_pause_(first_pause), pause_(first_pause), timer_(loop, std::move(on_due)) {}

  void failed() { timer_.start(std::exchange(pause_, std::min<Duration>(2 * pause_, std::chrono::minutes(1)))); }
  void succeeded() {
    pause_ = first_pause_;
    timer_.cancel();
  }

 private:
  Duration first_pause_;
  Duration pause_;
  Timer timer_;
};

}  // namespace podstage
