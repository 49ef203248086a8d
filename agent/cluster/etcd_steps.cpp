#include "cluster/etcd_steps.h"

#include "cluster/views.h"
#include "members/turn.h"
#include "node/pki/catalog.h"
#include "node/pods/document.h"
#include "snapshots/save.h"

namespace podstage {
namespace {

// The other servers, as one that wants to change sees them.
struct OtherServers {
  Http& http;
  const Root& root;
  const NodeConfig& config;
  const EtcdAccess& etcd;
  const std::stop_token& stop;

  [[nodiscard]] KubeClient api_at(const std::string& host) const {
    const fs::path tls = root / config.layout().tls();
    return {http,
            api_url(host),
            {.ca_files = {tls / "server-ca.crt"},
             .certificate_file = tls / "client-supervisor.crt",
             .key_file = tls / "client-supervisor.key",
             .verify_name = false}};
  }

  // Whether this server has nothing left that the change could take away.
  [[nodiscard]] bool is_down_already(EtcdSteps::Replaces replaces) const {
    const auto is_away = [](const auto& answer) { return !answer && answer.error().kind == ErrorKind::unreachable; };
    return is_away(etcd.own->status(stop)) ||
           (replaces == EtcdSteps::Replaces::api_server &&
            is_away(api_at(config.loopback().text()).send({.path = "/readyz"}, stop)));
  }

  // If no API server tells them, there is none to keep up.
  [[nodiscard]] std::vector<NodeView> api_servers(const EtcdMembers& members) const {
    Strings hosts{config.loopback().text()};
    std::ranges::transform(members, std::back_inserter(hosts), host_of);
    std::vector<NodeView> nodes;
    for (const std::string& host : hosts) {
      const auto list = api_at(host).get("/api/v1/nodes?labelSelector=node-role.kubernetes.io/control-plane", stop);
      if (!list) continue;
      for (const Json& node : value_at(*list, "/items")) nodes.push_back(NodeView::read(node));
      break;
    }
    std::erase_if(nodes,
                  [&](const NodeView& node) { return node.name == config.host.node_name || node.addresses.empty(); });
    return nodes;
  }

  [[nodiscard]] Result<EtcdSteps::Turn> take_turn() const {
    const Quorum quorum = TRY(reach_quorum(etcd, read_roster(root, config.layout()).value_or(Roster{}).others(), stop));
    const MemberId own = TRY(etcd.own->status(stop)).id;
    const std::vector<NodeView> nodes = api_servers(quorum.members);
    if (count_voters(quorum.members) == 1 && nodes.empty()) return nullptr;
    const auto check = [&]() -> Result<> {
      TRY(check_other_voters(etcd, quorum.members, own, stop));
      for (const NodeView& node : nodes) {
        if (api_at(node.addresses.front().text()).require_ready(stop)) continue;
        return fail(fmt::format("the API server on {} is not ready", node.name),
                    "repair that server, or delete its Node if it is gone");
      }
      return {};
    };
    return EtcdSteps::Turn(TRY(Turn::take(etcd, quorum, config.host.node_name, check, stop)));
  }
};

}  // namespace

Result<EtcdSteps::Turn> ClusterEtcdSteps::await_turn(const NodeConfig& config, Replaces replaces,
                                                     const Reporter& reporter, const std::stop_token& stop) {
  const EtcdAccess etcd = etcd_access(grpc_etcd(), root_, config);
  const OtherServers others{http_, root_, config, etcd, stop};
  const ScopeGuard forget([&] { std::ignore = note_wait_for_turn(root_, std::nullopt); });
  for (std::optional<Error> told;;) {
    if (others.is_down_already(replaces)) return nullptr;
    const auto turn = others.take_turn();
    if (stop.stop_requested()) return interrupted();
    if (turn) return turn;
    Error reason = in_context("the change waits", turn).error();
    reason.remedy += fmt::format("{}`podstage reload --ignore-quorum` does not wait, and may take the API down",
                                 reason.remedy.empty() ? "" : "; ");
    if (std::exchange(told, reason) != reason) {
      std::ignore = note_wait_for_turn(root_, reason);
      reporter.notice({Notice::Level::info, event::waiting, reason, {}, Notice::Repeat::always});
      reporter.progress({reason.problem});
    }
    TRY(pause_for(std::chrono::seconds(1), stop));
  }
}

Result<> ClusterEtcdSteps::take_snapshot(const NodeConfig& config, const Reporter& reporter,
                                         const std::stop_token& stop) {
  const SnapshotSite site = SnapshotSite::of(root_, config, http_, reporter, stop);
  const SavedSnapshot saved = TRY(in_context(
      "the release is not changed without a snapshot of etcd",
      save_snapshot(site, *etcd_access(grpc_etcd(), root_, config).own, "pre-upgrade", Pruning::afterwards)));
  if (!saved.upload)
    reporter.warning(event::snapshot_failed,
                     in_context("the snapshot is saved on this node only", saved.upload).error());
  return {};
}

}  // namespace podstage
