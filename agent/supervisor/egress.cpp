#include "supervisor/egress.h"

namespace podstage {

Egress egress_to(const NodeConfig& config, const ClusterView& cluster, const HostPort& target) {
  const auto address = parse_address(target.host);
  const auto nodes = cluster.nodes.all(
      [&](const NodeView& node) { return address ? has_item(node.addresses, *address) : node.name == target.host; });
  const std::string& own_name = config.host.node_name;
  Egress egress{.tunnelled = target, .direct = target};

  if (nodes.empty()) {
    const auto pods =
        cluster.pods.all([&](const PodAddresses& pod) { return address && has_item(pod.addresses, *address); });
    const auto host = pods.empty() ? std::nullopt : cluster.nodes.find(pods.front().node);
    if (host && host->tunnels_pods && host->name != own_name) egress.node = host->name;
    return egress;
  }
  const NodeView& node = nodes.front();
  const bool is_kubelet = target.port == node.kubelet_port;
  if (!address && !node.addresses.empty()) egress.direct.host = node.addresses.front().text();
  if (node.name == own_name) {
    if (is_kubelet) egress.direct.host = config.settings.bind_address.value_or(config.loopback()).text();
  } else if (is_kubelet || target.port == stream_port) {
    egress.node = node.name;
    egress.tunnelled.host = config.loopback().text();
  } else if (address && node.tunnels_pods) {
    egress.node = node.name;
  }
  return egress;
}

}  // namespace podstage
