#include "reconcile/health/cluster_conditions.h"

#include "base/json.h"
#include "config/host/addresses.h"
#include "node/pki/api_access.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

constexpr int status_not_found = 404;

Result<> check_way(const NodeConfig& config, const Result<HttpResponse>& response) {
  const auto& server = config.settings.server;
  const std::string remedy =
      config.is_server() || !server
          ? "look at the log of kube-apiserver in /var/log/pods"
          : fmt::format("check that the server {} is up, and that this node can reach its port 6443", server->host);
  if (!response) {
    const bool is_tls = response.error().kind == ErrorKind::tls;
    return fail(response.error().problem,
                is_tls ? "check the clocks of this node and its server, and `tls-san` there" : remedy);
  }
  if (response->ok() || response->status == status_not_found) return {};
  const bool is_refusal = response->status == 401 || response->status == 403;
  return fail("the Kubernetes API does not work for this node: " + api_message(*response),
              is_refusal ? "check the clock, and that the kubelet's certificate belongs to this cluster and this node"
                         : remedy);
}

Result<> check_node_object(const Root& root, const std::string& name, const HttpResponse& response) {
  if (response.status == status_not_found) {
    return fail(fmt::format("the cluster has no Node {}", name),
                "restart the kubelet, which registers the Node: `systemctl restart podstage-kubelet`, or RKE2's unit");
  }
  const Json node = TRY(parse_json(response.body, "the Node"));
  for (const Json& entry : value_at(node, "/status/addresses")) {
    const auto address = parse_address(text_at(entry, "/address"));
    if (text_at(entry, "/type") != "InternalIP" || !address || !root.is_host() || is_own_address(*address)) break;
    return fail(fmt::format("the Node {} has the address {}, but no interface has that address", name, address->text()),
                "give the host that address again, or set node-ip to a new one");
  }
  std::string not_ready = "the kubelet has not reported yet";
  for (const Json& condition : value_at(node, "/status/conditions")) {
    const std::string type = text_at(condition, "/type");
    const bool holds = text_at(condition, "/status") == "True";
    if (type == "Ready") not_ready = holds ? "" : text_at(condition, "/message") + ' ';
    if (holds && has_item(std::array{"DiskPressure", "MemoryPressure", "PIDPressure"}, type)) {
      return fail(
          fmt::format("the Node {} has {}, so the kubelet evicts pods", name, type),
          fmt::format("free some memory, disk space or processes; `kubectl describe node {}` shows more", name));
    }
  }
  if (not_ready.empty()) return {};
  return fail(fmt::format("the Node {} is not Ready: {}", name, trim(not_ready)),
              contains(not_ready, "NetworkPluginNotReady")
                  ? "install a CNI, or look at the pods of the one that you have"
                  : "look at the kubelet's log");
}

}  // namespace

Conditions cluster_conditions(const Peers& peers, const Root& root, const NodeConfig& config,
                              const std::stop_token& stop) {
  constexpr auto cluster = Condition::Kind::cluster;
  const std::string& name = config.host.node_name;
  // A new connection, which shows that the kubelet could make one too.
  const auto response = api_client(peers.endpoints, root, config, config.layout().agent() / "client-kubelet")
                            .send({.path = "/api/v1/nodes/" + url_encode(name)}, stop);
  const Condition api = !response && response.error().kind == ErrorKind::interrupted
                            ? Condition::unknown("api", cluster, "it has not answered yet")
                            : Condition::of("api", cluster, check_way(config, response));
  return {api, api.healthy() ? Condition::of("node", cluster, check_node_object(root, name, *response))
                             : Condition::unknown("node", cluster, "the API does not answer")};
}

}  // namespace podstage
