#pragma once

#include "base/watch.h"
#include "images/preload/image_watch.h"
#include "reconcile/desired/desired.h"

namespace podstage {

// Everything that wakes the service, kept in step with the node's settings. Belongs to the loop's thread.
class Watches {
 public:
  struct Callbacks {
    Callback on_inputs;     // A configuration file has changed.
    Callback on_manifests;  // A manifest has, or a file that a pod mounts.
    Callback on_upkeep;     // A renewal is due, or new credentials or cluster objects have arrived.
    Callback on_images;     // See ImageWatch.
  };

  Watches(EventLoop& loop, Root root, Callbacks callbacks);

  void follow_inputs(const std::vector<fs::path>& paths);
  void follow_node(const DesiredNode& node);
  void image_pass_ended(const Result<PreloadReport>& outcome);

 private:
  struct Group {
    std::vector<fs::path> paths;
    std::unique_ptr<PathWatch> watch;
  };
  void follow(Group& group, const std::vector<fs::path>& paths, const Callback& on_change);

  EventLoop& loop_;
  Root root_;
  Callbacks callbacks_;
  Group inputs_;
  Group mounted_;
  Group manifests_;
  Group upkeep_;
  Timer renewal_;
  std::pair<fs::path, fs::path> kept_;  // The keeper's folder and socket.
  std::unique_ptr<ImageWatch> image_watch_;
};

}  // namespace podstage
