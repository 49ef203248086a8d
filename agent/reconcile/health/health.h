#pragma once

#include "node/daemons/daemon.h"
#include "node/pods/pods.h"
#include "reconcile/inputs/peers.h"

// Asks containerd and each program itself, never the API server's mirror pods. Read-only.
namespace podstage {

struct Health {
  enum class Phase { absent, exited, running, healthy };

  Phase phase = Phase::absent;
  std::string detail;                  // Why it is not healthy: "exited with status 1".
  std::optional<Container> container;  // A pod's newest.
  std::optional<ErrorKind> failure;    // Of the request that got no good answer, if there was one.

  UnitState unit;  // A daemon's.

  [[nodiscard]] bool healthy() const { return phase == Phase::healthy; }
};

// What CRI reports at one moment.
class PodView {
 public:
  PodView(const Peers& peers, Root root, const NodeConfig& config, const std::stop_token& stop = {});

  // Of the instance with that uid, and only once no other one runs.
  [[nodiscard]] Health health(const StaticPod& pod, const std::string& uid) const;
  // Of the instance that the manifest on disk describes.
  [[nodiscard]] Health health(const StaticPod& pod) const;
  // Sandboxes of the named static pod that run under another uid, and so hold its ports.
  [[nodiscard]] std::vector<Sandbox> stale_sandboxes(const std::string& name, const std::string& uid) const;
  // Without secrets.
  [[nodiscard]] Strings last_lines(const Container& container, std::size_t count) const;
  // Whether what the pod builds on serves: etcd with a quorum for the API server, the API server for the others.
  [[nodiscard]] bool dependency_serves(const StaticPods& pods, const StaticPod& pod) const;

  // One of a pod's endpoints.
  [[nodiscard]] Result<> ask(const std::string& url) const;

  // Or why containerd did not tell.
  [[nodiscard]] const Result<CriPods>& listed() const { return listed_; }

 private:
  Peers peers_;
  Root root_;
  const NodeConfig& config_;
  std::stop_token stop_;
  fs::path socket_;
  Result<CriPods> listed_;
};

// What a container wrote last, from its CRI log file, without secrets.
[[nodiscard]] Strings last_log_lines(const fs::path& log, std::size_t count);

// etcd's endpoint for a read that needs a quorum, and that fails while there is an alarm.
[[nodiscard]] std::string quorum_url(const StaticPod& etcd);

// The pod that must be healthy before this one is of any use; null if this node runs none.
[[nodiscard]] const StaticPod* dependency_of(const StaticPods& pods, const StaticPod& pod);

// Whether containerd or the kubelet answers, whoever has started it.
[[nodiscard]] Health answer_of(const Peers& peers, const Root& root, const NodeConfig& config, const Daemon& daemon,
                               const std::stop_token& stop);
// The same for podstage's unit; only where `peers` has a systemd.
[[nodiscard]] Health daemon_health(const Peers& peers, const Root& root, const NodeConfig& config, const Daemon& daemon,
                                   const std::stop_token& stop = {});

// Succeeds once the API grants the cloud controller its rights; its manifest waits for that.
[[nodiscard]] Result<> check_cloud_controller_rights(const Peers& peers, const Root& root, const NodeConfig& config,
                                                     const std::stop_token& stop);

}  // namespace podstage
