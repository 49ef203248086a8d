#pragma once

#include <set>

#include "reconcile/desired/desired.h"
#include "reconcile/health/health.h"

namespace podstage {

// A component that did not come up.
struct Fault {
  std::string component;  // A pod or a daemon; empty for an image that could not be had.
  Error error;
  Strings last_lines;
  bool exited = false;  // As opposed to running out of time.
};
using MaybeFault = Result<std::optional<Fault>>;

// The error with the last lines below it.
[[nodiscard]] Error with_last_lines(Error error, const Strings& last_lines);

// Waits for pods and daemons, and says once what it waits for. Only for a node whose units run.
class Monitor {
 public:
  Monitor(Root root, const DesiredNode& node, std::stop_token stop)
      : root_(std::move(root)), node_(node), stop_(std::move(stop)) {}

  // After a change: until it has been healthy for `hold`. An exit since `changed` is a fault at once.
  [[nodiscard]] MaybeFault verify(const Daemon& daemon, Duration hold);
  [[nodiscard]] MaybeFault verify(const StaticPod& pod, WallClock::time_point changed, Duration hold);

  // With no limit: until each is healthy as its manifest on disk describes it. One without a manifest is skipped.
  [[nodiscard]] Result<> await(std::vector<const StaticPod*> pods);
  [[nodiscard]] Result<> await_cloud_controller_rights();
  // Until a pod whose manifest was removed has ended.
  [[nodiscard]] Result<> await_end(const std::string& name);

  // Names the moment from which a pod's time to health is counted.
  void started(const std::string& name) { started_[name] = {}; }

 private:
  // Calls `look` until it has said healthy for `hold`, says exited, or `limit` is over. Returns what it said last.
  [[nodiscard]] Result<Health> poll(const std::function<Health()>& look, Duration hold, Duration limit);
  void remove_stale(const PodView& view, const std::string& name, const std::string& uid);
  void note_healthy(const std::string& name);
  void note_waiting(const PodView& view, const StaticPod& pod, const Health& health);

  Root root_;
  const DesiredNode& node_;
  std::stop_token stop_;
  Stopwatch created_;
  std::map<std::string, Stopwatch> started_;
  std::map<std::string, Stopwatch> stale_since_;
  std::set<std::string> said_;
};

}  // namespace podstage
