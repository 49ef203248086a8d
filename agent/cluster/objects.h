#pragma once

#include <set>
#include <stop_token>

#include "base/layout.h"
#include "base/root.h"

// What the supervisor puts in the cluster. Only find_helm_charts() is for use under --root.
namespace podstage {

struct NodeConfig;

// Objects are named as in "ConfigMap kube-system/coredns".
struct ClusterReport {
  Strings applied;
  std::vector<Error> waiting;  // May pass by itself: no answer, the Node is not registered, a kind is not served yet.
  std::vector<Error> failed;   // The API refused it, or a file is not valid.
  Strings helm_charts;         // Not applied, as the cluster has no Helm controller. Trying again does not help.
  std::set<std::string> settled;  // The place and name of each object that does not wait.
};

// A server's RBAC objects and manifests_folder(), and in either role this node's labels and annotations.
// One idempotent attempt, in which one object's failure stops no other. Repeat it while anything waits: given the
// `earlier` attempt's report, it sends only what waited.
[[nodiscard]] ClusterReport apply_cluster_objects(const Root& root, const NodeConfig& config,
                                                  const std::stop_token& stop, ClusterReport earlier = {});

// Succeeds once the API grants the cloud controller its rights; its manifest waits for that.
[[nodiscard]] Result<> check_cloud_controller_rights(const Root& root, const NodeConfig& config,
                                                     const std::stop_token& stop);

[[nodiscard]] inline fs::path manifests_folder(const Layout& layout) { return layout.server() / "manifests"; }
// The HelmChart objects there that are not disabled or skipped, from the files alone.
[[nodiscard]] Strings find_helm_charts(const Root& root, const NodeConfig& config);

}  // namespace podstage
