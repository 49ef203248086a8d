#pragma once

#include <set>

#include "base/net/address.h"
#include "peers/kubernetes/mirror.h"

// What the link and the supervisor keep of the API's objects, for a Mirror.
namespace podstage {

// The ready API servers in one of the slices of the Service `kubernetes`.
struct ApiEndpoints {
  std::set<HostPort> servers;

  [[nodiscard]] static KubeClient::Selection selection();
  [[nodiscard]] static ApiEndpoints read(const Json& slice);
};
[[nodiscard]] std::set<HostPort> api_servers_in(const Mirror<ApiEndpoints>& slices);

struct NodeView {
  std::string name;
  std::string uid;
  IpAddresses addresses;  // The internal ones first.
  std::uint16_t kubelet_port = 10250;
  bool tunnels_pods = false;

  [[nodiscard]] static NodeView read(const Json& node);
};

struct PodAddresses {
  std::string node;
  IpAddresses addresses;                  // None for a pod that has ended, or is on the host's network.
  std::vector<std::uint16_t> host_ports;  // Those of the latter.

  [[nodiscard]] static PodAddresses read(const Json& pod);
};

}  // namespace podstage
