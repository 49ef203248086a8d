#pragma once

#include "config/host/node_config.h"
#include "supervisor/cluster_view.h"

namespace podstage {

// How the API server's connection gets to its target.
struct Egress {
  std::string node;    // Whose tunnel takes it. Empty for none.
  HostPort tunnelled;  // What that node is asked to dial.
  HostPort direct;     // Without a tunnel.

  bool operator==(const Egress&) const = default;
};

[[nodiscard]] Egress egress_to(const NodeConfig& config, const ClusterView& cluster, const HostPort& target);

}  // namespace podstage
