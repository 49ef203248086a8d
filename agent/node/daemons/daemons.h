#pragma once

#include "node/daemons/daemon_facts.h"

namespace podstage {

struct DaemonFacts {
  CgroupFacts cgroups;
  std::optional<ContainerdFacts> containerd;  // Absent with container-runtime-endpoint.
  KubeletFacts kubelet;
};

struct Daemons {
  std::optional<Daemon> containerd;
  Daemon kubelet;
  std::vector<Error> warnings;  // Such as drop-ins in a folder that this containerd does not read.
};

// Read-only. The runtime's binaries decide containerd's configuration version and add runtimes. Until the runtime is
// unpacked, RKE2's containerd 2 is assumed: call this again afterwards.
[[nodiscard]] Result<DaemonFacts> gather_daemon_facts(const Root& root, const NodeConfig& config);

// Does no I/O. Fails on a bad drop-in or template, or an unknown default-runtime.
[[nodiscard]] Result<Daemons> render_daemons(const NodeConfig& config, const DaemonFacts& facts,
                                             const Registries& registries);

}  // namespace podstage
