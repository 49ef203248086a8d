#include "reconcile/preview/takeover.h"

#include "node/preflight/rke2.h"

namespace podstage {

bool is_rke2s_node(const Root& root, const StoredState& stored, const NodeConfig& config) {
  return !stored.owned && has_node_state(root, config.layout());
}

Strings lost_by_takeover(const NodeConfig& config) {
  Strings lost;
  if (config.is_server()) {
    lost = {"the commands secrets-encrypt, token rotate and certificate rotate-ca"};
  } else if (!config.can_join()) {
    lost = {"the local load balancer, the tunnel and certificate renewal, as this worker has no `token`"};
  }
  for (const auto& [key, value] : config.settings.as_flags) {
    if (key == "embedded-registry" && value == "true") lost.emplace_back("the embedded registry mirror");
    if (key == "supervisor-metrics" && value == "true") lost.emplace_back("the supervisor's metrics");
  }
  return lost;
}

}  // namespace podstage
