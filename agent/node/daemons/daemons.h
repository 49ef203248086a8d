#pragma once

#include "node/daemons/daemon.h"

namespace podstage {

struct NodeConfig;
struct Registries;

struct Daemons {
  std::optional<Daemon> containerd;  // Absent with container-runtime-endpoint.
  Daemon kubelet;
  std::vector<Error> warnings;  // Such as drop-ins in a folder that this containerd does not read.
};

// Gathers the facts, read-only, and renders both. Fails on a bad drop-in or template, or an unknown default-runtime.
// The runtime's binaries decide containerd's configuration version and add runtimes. Until the runtime is unpacked,
// RKE2's containerd 2 is assumed: call this again afterwards. `environment` is the service's own, for CONTAINERD_*.
[[nodiscard]] Result<Daemons> desired_daemons(const Root& root, const NodeConfig& config, const Registries& registries,
                                              const Environment& environment);

}  // namespace podstage
