#pragma once

#include "node/daemons/daemon.h"
#include "node/pods/pods.h"
#include "peers/containerd/cri.h"

// Asks containerd and each program itself, never the API server's mirror pods. Read-only.
namespace podstage {

struct Health {
  enum class Phase { absent, exited, running, healthy };

  Phase phase = Phase::absent;
  std::string detail;                  // Why it is not healthy: "exited with status 1".
  std::optional<Container> container;  // A pod's newest.

  [[nodiscard]] bool healthy() const { return phase == Phase::healthy; }
};

// What CRI reports at one moment. Empty if containerd does not answer.
class PodView {
 public:
  PodView(Root root, const NodeConfig& config, const std::stop_token& stop = {});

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

  [[nodiscard]] const std::optional<Containerd>& containerd() const { return containerd_; }

 private:
  [[nodiscard]] Result<> ask(const std::string& url) const;

  Root root_;
  const NodeConfig& config_;
  std::stop_token stop_;
  std::optional<Containerd> containerd_;
  std::vector<Sandbox> sandboxes_;
  std::vector<Container> containers_;
};

// What a container wrote last, from its CRI log file, without secrets.
[[nodiscard]] Strings last_log_lines(const fs::path& log, std::size_t count);

// The pod that must be healthy before this one is of any use; null if this node runs none.
[[nodiscard]] const StaticPod* dependency_of(const StaticPods& pods, const StaticPod& pod);

// Of containerd's or the kubelet's unit; never call it under --root.
[[nodiscard]] Health daemon_health(const NodeConfig& config, const Daemon& daemon, const std::stop_token& stop = {});

}  // namespace podstage
