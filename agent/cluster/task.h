#pragma once

#include "base/report.h"
#include "cluster/report.h"
#include "config/host/node_config.h"
#include "node/pki/api_access.h"

namespace podstage {

// One try at a task's work. The report is that of the tries before, without what waited.
struct Attempt {
  const Root& root;
  const NodeConfig& config;  // With the secrets.
  const KubeClient& client;
  Http& http;
  const EtcdAccess& etcd;  // Only for a server.
  const Reporter& reporter;
  ClusterReport& report;
  std::function<void()> publish;  // For a task that watches: tells the report now, and not only at the end.
  std::stop_token stop;
  std::stop_token service_stop;   // If this has not fired too, the task is about to begin anew.
  std::set<std::string>& memory;  // The task's own. It lasts until the settings change.
};

// One file each. A task is tried again until its report is complete, and then rests until it is woken.
// The RBAC objects that RKE2's pods and stock RKE2 nodes rely on.
[[nodiscard]] Result<> apply_access_rules(const Attempt& attempt);
// Stages the bundled charts, and applies each file of server/manifests.
[[nodiscard]] Result<> deploy_addons(const Attempt& attempt);

// The kinds Addon, HelmChart and HelmChartConfig.
[[nodiscard]] Result<> define_kinds(const Attempt& attempt);

// What RKE2 makes once for its charts, and under profile cis the first network policies.
[[nodiscard]] Result<> run_start_hooks(const Attempt& attempt);

// Contends for RKE2's lease, and runs the Helm controller and the next one while it holds that.
[[nodiscard]] Result<> lead_controllers(const Attempt& attempt);

// Under profile cis with canal, lets the nodes reach the pods of the guarded namespaces. It watches.
[[nodiscard]] Result<> keep_host_network_policies(const Attempt& attempt);

// This node's labels and annotations, whenever its Node is registered anew. It watches, so it ends only with an error.
[[nodiscard]] Result<> keep_node_labelled(const Attempt& attempt);
// RKE2's bootstrap data in etcd, without which RKE2 cannot start on this cluster.
[[nodiscard]] Result<> keep_bootstrap_data(const Attempt& attempt);
// These two watch as well. The list of API servers that RKE2 keeps in etcd, and hands to its workers.
[[nodiscard]] Result<> keep_api_addresses(const Attempt& attempt);
// What RKE2's finalizers on a deleted Node stand for, and its annotation that removes an etcd member.
[[nodiscard]] Result<> finalize_nodes(const Attempt& attempt);

// These three go on until they are stopped, and only the last needs the API.
[[nodiscard]] Result<> keep_members(const Attempt& attempt);
[[nodiscard]] Result<> take_scheduled_snapshots(const Attempt& attempt);
[[nodiscard]] Result<> keep_snapshot_records(const Attempt& attempt);

}  // namespace podstage
