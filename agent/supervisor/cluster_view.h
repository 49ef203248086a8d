#pragma once

#include "cluster/views.h"
#include "supervisor/bootstrap_token.h"

namespace podstage {

// What the supervisor knows of the cluster. A stranger's request is judged from this, and never reaches the API.
struct ClusterView {
  Mirror<NodeView> nodes;
  Mirror<ApiEndpoints> endpoints;
  Mirror<BootstrapToken> tokens;
  Mirror<PodAddresses> pods;  // Only in the egress modes `pod` and `cluster`.
};

}  // namespace podstage
