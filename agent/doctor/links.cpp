#include "doctor/checks.h"
#include "node/etcd/data.h"

namespace podstage {

Result<CheckResult> examine_links(const DoctorContext& context) {
  const Links links = context.health().links;
  if (!links.join_failure && (!context.root().is_host() || helpers_of(context.subject.stored).empty())) {
    return skipped("podstage runs no link on this node");
  }
  CheckResult result;
  if (links.join_failure)
    context.subject.config.has_relays() || has_etcd_data(context.root(), context.config().layout())
        ? result.warn(*links.join_failure)
        : result.fault(*links.join_failure);
  for (const char* name : {"supervisor", "link", "tunnel"}) add_condition(context, name, result);
  const std::vector<LinkedServer> servers = links.link.value_or(HelperStatus{}).servers;
  const auto tunnels = static_cast<std::size_t>(std::ranges::count(servers, true, &LinkedServer::tunnel));
  result.summary = "this node has a tunnel to " + counted(tunnels, "server");
  for (const LinkedServer& server : servers) {
    // The host in `server` need not have the API's port, and the check `pods` covers a server's own.
    const bool is_own = context.config().is_server() && has_item(context.config().certified_addresses(), server.host);
    if (tunnels == 0 || !server.advertised || is_own || server.problem.empty()) continue;
    result.warn({.problem = server.problem,
                 .remedy = "check that server, and that this node can reach its ports 6443 and 9345"});
  }
  if (links.supervisor && !links.supervisor->nodes_without_tunnel.empty()) {
    result.warn({.problem = "these nodes have no tunnel to this server, so it has to dial their kubelets directly: " +
                            abridged(links.supervisor->nodes_without_tunnel, 10),
                 .remedy = "run `podstage doctor` there; a worker that has joined with a credentials file gets a "
                           "tunnel when it moves to a token"});
  }
  return result;
}

}  // namespace podstage
