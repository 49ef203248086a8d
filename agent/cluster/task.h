#pragma once

#include "cluster/objects.h"
#include "config/host/node_config.h"

namespace podstage {

// One try at a task's work. The report is that of the tries before, without what waited.
struct Attempt {
  const Root& root;
  const NodeConfig& config;  // With the secrets.
  const KubeClient& client;
  ClusterReport& report;
  std::function<void()> publish;  // For a task that watches: tells the report now, and not only at the end.
  std::stop_token stop;
};

// One file each. A task is tried again until its report is complete, and then rests until it is woken.
// The RBAC objects that RKE2's pods and stock RKE2 nodes rely on.
[[nodiscard]] Result<> apply_access_rules(const Attempt& attempt);
// The objects in server/manifests.
[[nodiscard]] Result<> apply_manifests(const Attempt& attempt);
// This node's labels and annotations, whenever its Node is registered anew. It watches, so it ends only with an error.
[[nodiscard]] Result<> keep_node_labelled(const Attempt& attempt);

}  // namespace podstage
