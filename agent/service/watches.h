#pragma once

#include "base/watch.h"
#include "images/preload/image_watch.h"
#include "reconcile/desired/desired.h"
#include "service/states.h"

namespace podstage {

// Everything that wakes the service, kept in step with the node's settings. Belongs to the loop's thread.
class Watches {
 public:
  using OnEvent = std::function<void(ServiceEvent)>;

  Watches(EventLoop& loop, Root root, Reporter reporter, OnEvent on_event);

  void follow_inputs(const std::vector<fs::path>& paths);
  void follow_node(const DesiredNode& node);
  void image_pass_ended(const Result<PreloadReport>& outcome);
  // Raises their event at once, and the watch then does not raise it a second time.
  void look_at_credentials();
  // Sets the timer again, for a renewal that fell due while the node was not up.
  void schedule_renewal();

 private:
  struct Group {
    std::vector<fs::path> paths;
    std::unique_ptr<PathWatch> watch;
  };

  [[nodiscard]] Callback raising(ServiceEvent event) const { return std::bind_front(on_event_, event); }
  void follow(ServiceEvent event, const std::vector<fs::path>& paths);

  EventLoop& loop_;
  Root root_;
  Reporter reporter_;
  OnEvent on_event_;
  std::map<ServiceEvent, Group> groups_;
  std::string credentials_;  // Their digest when that event was last raised.
  std::optional<WallClock::time_point> next_renewal_;
  Timer renewal_;
  ClockWatch clock_;
  std::pair<fs::path, fs::path> image_places_;  // The folder and the socket that image_watch_ follows.
  std::unique_ptr<ImageWatch> image_watch_;
};

}  // namespace podstage
