#include "cluster/objects.h"

#include "cluster/client.h"
#include "config/host/node_config.h"

namespace podstage {

ClusterReport apply_cluster_objects(const Root& root, const NodeConfig& config, const std::stop_token& stop,
                                    ClusterReport earlier) {
  ClusterReport report = std::move(earlier);
  report.waiting.clear();
  report.helm_charts.clear();
  const Layout& layout = config.layout();
  KubeClient client(root, config,
                    config.is_server() ? layout.tls() / "client-supervisor" : layout.agent() / "client-kubelet", stop);

  // An API server that is still starting forbids some requests, which would pass for a refusal.
  const auto ready = client.send("GET", "/readyz");
  if (!ready || !ready->ok()) {
    report.waiting.push_back(
        ready ? Error{.problem = fmt::format("the Kubernetes API is not ready (HTTP status {})", ready->status)}
              : ready.error());
    return report;
  }
  if (config.is_server()) {
    apply_access_rules(client, report);
    apply_manifests(client, root, config, report);
  }
  label_node(client, config, report);
  return report;
}

}  // namespace podstage
