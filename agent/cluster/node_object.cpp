#include "base/json.h"
#include "cluster/client.h"
#include "config/host/node_config.h"

namespace podstage {
namespace {

// The cloud controller initialises a node from these annotations. In a merge patch, null removes a key.
Json own_metadata(const NodeConfig& config) {
  const Settings& settings = config.settings;
  const auto unless_empty = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  Json labels = Json::object();
  for (const auto& [name, value] : settings.node_labels) labels[name] = value;
  return {{"labels", labels},
          {"annotations",
           {{"rke2.io/hostname", config.host.node_name},
            {"rke2.io/internal-ip", comma_joined(config.node_ips())},
            {"rke2.io/external-ip", unless_empty(comma_joined(settings.node_external_ips))},
            {"rke2.io/internal-dns", unless_empty(join(settings.node_internal_dns, ","))},
            {"rke2.io/external-dns", unless_empty(join(settings.node_external_dns, ","))}}}};
}

}  // namespace

void label_node(KubeClient& client, const NodeConfig& config, ClusterReport& report) {
  const std::string name = "Node " + config.host.node_name;
  if (report.settled.contains(object_key(name))) return;
  Json metadata = own_metadata(config);
  // A kubelet may not give itself a role.
  if (config.is_server()) metadata["labels"]["node-role.kubernetes.io/control-plane"] = "true";
  if (config.runs(Component::etcd)) metadata["labels"]["node-role.kubernetes.io/etcd"] = "true";
  record_answer(
      report, name, std::nullopt,
      client.send("PATCH", fmt::format("/api/v1/nodes/{}?fieldManager=podstage", url_encode(config.host.node_name)),
                  pretty_json({{"metadata", metadata}}), "application/merge-patch+json"));
}

}  // namespace podstage
