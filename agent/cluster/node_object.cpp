#include "base/json.h"
#include "cluster/node_annotations.h"
#include "cluster/task.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

Json own_labels(const NodeConfig& config) {
  Json labels = Json::object();
  for (const auto& [name, value] : config.settings.node_labels) labels[name] = value;
  // A kubelet may not give itself a role.
  if (config.is_server()) labels["node-role.kubernetes.io/control-plane"] = "true";
  if (config.runs(Component::etcd)) labels["node-role.kubernetes.io/etcd"] = "true";
  const EgressMode mode = config.settings.egress_mode;
  labels["egress.rke2.io/cluster"] = mode == EgressMode::pod || mode == EgressMode::cluster ? Json("true") : Json();
  return labels;
}

// Those that the Node does not have yet.
Result<Json> annotations_to_change(const Attempt& attempt, const Json& node) {
  Json changes = Json::object();
  const Json wanted = TRY(node_annotations(attempt.root, attempt.config));
  for (const auto& [name, value] : wanted.items()) {
    if (annotation_of(node, name.c_str()) != text_at(value, "")) changes[name] = value;
  }
  return changes;
}

}  // namespace

// The labels only once for each Node object, as in RKE2: an operator may remove one, and it stays away until the next
// start. Other servers act on etcd's annotations, so those are put back.
Result<> keep_node_labelled(const Attempt& attempt) {
  ClusterReport& report = attempt.report;
  const std::string& node = attempt.config.host.node_name;
  const std::string name = "Node " + node;
  const auto on_change = [&](KubeClient::Change change, const Json& object) -> Result<> {
    if (change == KubeClient::Change::deleted) return {};
    const std::string uid = object.at("metadata").at("uid");
    const Json changes = TRY(annotations_to_change(attempt, object));
    Json metadata{{"annotations", changes}};
    if (!report.settled.contains(uid)) {
      metadata["labels"] = own_labels(attempt.config);
    } else if (!changes.contains(annotation::etcd_name) && !changes.contains(annotation::etcd_address) &&
               !changes.contains("rke2.io/encryption-config-hash")) {
      return {};
    }
    report.waiting.clear();
    const ApiCall patch{"PATCH", fmt::format("/api/v1/nodes/{}?fieldManager=podstage", url_encode(node)),
                        pretty_json({{"metadata", metadata}}), "application/merge-patch+json"};
    record_answer(report, name, std::nullopt, attempt.client.send(patch, attempt.stop));
    if (!report.is_complete()) return fail(ErrorKind::refused, name + " does not have its labels yet");
    report.settled.insert(uid);
    attempt.publish();
    return {};
  };
  if (report.settled.empty()) {
    report.waiting = {{.problem = name + " is not registered yet", .remedy = "look at the kubelet's log"}};
  }
  attempt.publish();
  return attempt.client.watch({"/api/v1/nodes", node, /*metadata_only=*/true}, on_change, attempt.stop);
}

}  // namespace podstage
