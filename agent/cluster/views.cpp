#include "cluster/views.h"

#include "node/pods/document.h"

namespace podstage {
namespace {

std::optional<std::uint16_t> port_at(const Json& object, const std::string& pointer) {
  return parse_integer<std::uint16_t>(value_at(object, pointer).dump());
}

}  // namespace

KubeClient::Selection ApiEndpoints::selection() {
  return {.collection = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices",
          .labels = "kubernetes.io/service-name=kubernetes"};
}

ApiEndpoints ApiEndpoints::read(const Json& slice) {
  ApiEndpoints found;
  const auto port = port_at(slice, "/ports/0/port");
  for (const Json& endpoint : value_at(slice, "/endpoints")) {
    if (!port || value_at(endpoint, "/conditions/ready") == false) continue;
    for (const Json& text : value_at(endpoint, "/addresses")) {
      if (const auto address = parse_address(text_at(text, ""))) found.servers.insert({address->text(), *port});
    }
  }
  return found;
}

std::set<HostPort> api_servers_in(const Mirror<ApiEndpoints>& slices) {
  std::set<HostPort> servers;
  for (ApiEndpoints& slice : slices.all()) servers.merge(slice.servers);
  return servers;
}

NodeView NodeView::read(const Json& node) {
  NodeView view{.name = text_at(node, "/metadata/name"),
                .uid = text_at(node, "/metadata/uid"),
                .tunnels_pods = text_at(node, "/metadata/labels/egress.rke2.io~1cluster") == "true"};
  for (const std::string_view type : {"InternalIP", "ExternalIP"}) {
    for (const Json& entry : value_at(node, "/status/addresses")) {
      const auto address = parse_address(text_at(entry, "/address"));
      if (address && text_at(entry, "/type") == type) view.addresses.push_back(*address);
    }
  }
  if (const auto port = port_at(node, "/status/daemonEndpoints/kubeletEndpoint/Port"); port > 0)
    view.kubelet_port = *port;
  return view;
}

PodAddresses PodAddresses::read(const Json& pod) {
  PodAddresses view{.node = text_at(pod, "/spec/nodeName")};
  // The address of a pod that has ended may be another pod's by now.
  if (const std::string phase = text_at(pod, "/status/phase"); phase == "Succeeded" || phase == "Failed") return view;
  if (value_at(pod, "/spec/hostNetwork") != true) {
    for (const Json& entry : value_at(pod, "/status/podIPs")) {
      if (const auto address = parse_address(text_at(entry, "/ip"))) view.addresses.push_back(*address);
    }
    return view;
  }
  for (const Json& container : value_at(pod, "/spec/containers")) {
    for (const Json& entry : value_at(container, "/ports")) {
      const auto port = port_at(entry, "/containerPort");
      if (port && text_at(entry, "/protocol") == "TCP") view.host_ports.push_back(*port);
    }
  }
  return view;
}

}  // namespace podstage
