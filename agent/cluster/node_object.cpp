#include "base/json.h"
#include "cluster/task.h"

namespace podstage {
namespace {

// The cloud controller initialises a node from these annotations. In a merge patch, null removes a key.
Json own_metadata(const NodeConfig& config) {
  const Settings& settings = config.settings;
  const auto unless_empty = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json labels = Json::object();
  for (const auto& [name, value] : settings.node_labels) labels[name] = value;
  // A kubelet may not give itself a role.
  if (config.is_server()) labels["node-role.kubernetes.io/control-plane"] = "true";
  if (config.runs(Component::etcd)) labels["node-role.kubernetes.io/etcd"] = "true";
  return {{"labels", labels},
          {"annotations",
           {{"rke2.io/hostname", config.host.node_name},
            {"rke2.io/internal-ip", comma_joined(config.node_ips())},
            {"rke2.io/external-ip", unless_empty(comma_joined(settings.node_external_ips))},
            {"rke2.io/internal-dns", unless_empty(join(settings.node_internal_dns, ","))},
            {"rke2.io/external-dns", unless_empty(join(settings.node_external_dns, ","))}}}};
}

}  // namespace

// Only once for each Node object, as in RKE2: an operator may remove a label, and it stays away until the next start.
Result<> keep_node_labelled(const Attempt& attempt) {
  ClusterReport& report = attempt.report;
  const std::string& node = attempt.config.host.node_name;
  const std::string name = "Node " + node;
  const ApiCall patch{"PATCH", fmt::format("/api/v1/nodes/{}?fieldManager=podstage", url_encode(node)),
                      pretty_json({{"metadata", own_metadata(attempt.config)}}), "application/merge-patch+json"};
  const auto on_change = [&](KubeClient::Change change, const Json& object) -> Result<> {
    const std::string uid = object.at("metadata").at("uid");
    if (change == KubeClient::Change::deleted || report.settled.contains(uid)) return {};
    report.waiting.clear();
    record_answer(report, name, std::nullopt, attempt.client.send(patch, attempt.stop));
    if (!report.is_complete()) return fail(ErrorKind::refused, name + " does not have its labels yet");
    report.settled.insert(uid);
    attempt.publish();
    return {};
  };
  for (;;) {
    if (report.settled.empty()) {
      report.waiting = {{.problem = name + " is not registered yet", .remedy = "look at the kubelet's log"}};
      attempt.publish();
    }
    const auto watched =
        attempt.client.list_and_watch("/api/v1/nodes", "metadata.name=" + node, on_change, attempt.stop);
    TRY(watched);
    TRY(pause_for(std::chrono::seconds(1), attempt.stop));  // In case something on the way ends each watch at once.
  }
}

}  // namespace podstage
