#pragma once

#include <set>

#include "reconcile/apply/fault.h"
#include "reconcile/apply/pass.h"
#include "reconcile/health/health.h"

namespace podstage {

// Waits for pods and daemons, and says once what it waits for. Only for a node whose units run.
class Monitor {
 public:
  Monitor(const PassTools& tools, const DesiredNode& node) : tools_(tools), node_(node), created_(now()) {}

  // Until it has been healthy for `stable_for`. An exit is a fault at once.
  [[nodiscard]] StepResult check(const Daemon& daemon, Duration stable_for);
  [[nodiscard]] StepResult check(const StaticPod& pod, Duration stable_for);

  // With no limit: until each is healthy as its manifest on disk describes it. One without a manifest is skipped.
  [[nodiscard]] Result<> await(const std::vector<const StaticPod*>& pods);
  [[nodiscard]] Result<> await_cloud_controller_rights();
  // Until containerd says that a pod whose manifest was removed has ended.
  [[nodiscard]] Result<> await_end(const std::string& name, const std::string& successor);

  // Kills each earlier version of the pod. If that fails, a later wait tries again.
  void end_old(const StaticPod& pod);

  // A pod's time to health counts from here, and only a container from after this moment can be a fault.
  void about_to_start(const std::string& name) { started_[name] = now(); }

 private:
  struct Moment {
    SteadyClock::time_point steady;
    WallClock::time_point wall;
  };

  [[nodiscard]] Moment now() const { return {tools_.peers.clock.now(), tools_.peers.clock.wall_time()}; }
  [[nodiscard]] Duration since(const Moment& moment) const { return tools_.peers.clock.now() - moment.steady; }
  [[nodiscard]] Result<> pause_since(const Moment& began) const;
  [[nodiscard]] std::optional<Error> fault_of_host() const;
  [[nodiscard]] PodView view() const { return {tools_.peers, tools_.root(), node_.config, tools_.context.stop}; }
  [[nodiscard]] Health health_of(const Daemon& daemon) const;
  [[nodiscard]] Strings last_lines_of(const Daemon& daemon) const;

  // Calls `look` until it has said healthy for `stable_for`, says exited, or `limit` is over. Returns what it said
  // last.
  [[nodiscard]] Result<Health> poll(const std::function<Health()>& look, Duration stable_for, Duration limit);
  void remove_stale(const PodView& pods, const std::string& name, const std::string& uid, Duration grace);
  void note_healthy(const std::string& name);
  void note_waiting(const PodView& pods, const StaticPod& pod, const Health& health);

  const PassTools& tools_;
  const DesiredNode& node_;
  Moment created_;
  std::map<std::string, Moment> started_;
  std::map<std::string, Moment> stale_since_;
  std::set<std::string> said_;
};

}  // namespace podstage
