#include "cluster/node_annotations.h"
#include "cluster/task.h"
#include "node/pods/document.h"
#include "peers/kubernetes/mirror.h"

namespace podstage {
namespace {

const Strings guarded_namespaces{"kube-system", "default", "kube-public"};

// A port of a bundled chart's pods that stays open under profile cis.
struct OpenPort {
  std::string topic;
  std::string label;
  std::string pods;
  Strings ports;  // By name. None for DNS.
};

const std::string name_label = "app.kubernetes.io/name";
const std::vector<OpenPort> open_ports{
    {"dns", "k8s-app", "kube-dns"},
    {"ingress", name_label, "rke2-ingress-nginx", {"http", "https"}},
    {"ingress-webhook", name_label, "rke2-ingress-nginx", {"webhook"}},
    {"traefik", name_label, "rke2-traefik", {"web", "websecure"}},
    {"snapshot-validation-webhook", name_label, "rke2-snapshot-validation-webhook", {"https"}},
    {"metrics-server", "app", "rke2-metrics-server", {"https"}}};

Json network_policy(const std::string& space, const std::string& name, const Json& pods, const Json& rules) {
  Json policy = bare_object("networking.k8s.io/v1", "NetworkPolicy", space, name);
  policy["spec"] = {{"podSelector", pods}, {"policyTypes", Strings{"Ingress"}}, {"ingress", rules}};
  return policy;
}

// The namespace remembers it, so that an operator can change or delete the policy for good.
Result<> make_policy_once(Objects& objects, const std::string& annotation, Json policy) {
  const Json space = bare_object("v1", "Namespace", "", text_at(policy, "/metadata/namespace"));
  if (value_at(TRY(objects.find(space)), "/metadata/annotations").contains(annotation)) return {};
  const Json mark{{"metadata", {{"annotations", {{annotation, "resolved"}}}}}};
  policy.merge_patch(mark);
  TRY(objects.require(policy));
  return objects.patch(space, mark);
}

Result<> harden_namespaces(Objects& objects) {
  for (const std::string& space : guarded_namespaces) {
    TRY(make_policy_once(
        objects, "np.rke2.io",
        network_policy(space, "default-network-policy", Json::object(), R"([{"from": [{"podSelector": {}}]}])"_json)));
  }
  for (const auto& [topic, label, pods, names] : open_ports) {
    Json ports = names.empty() ? R"([{"protocol": "TCP", "port": 53}, {"protocol": "UDP", "port": 53}])"_json : Json();
    for (const std::string& name : names) ports.push_back({{"protocol", "TCP"}, {"port", name}});
    TRY(make_policy_once(objects, "np.rke2.io/" + topic,
                         network_policy("kube-system", fmt::format("default-network-{}-policy", topic),
                                        {{"matchLabels", {{label, pods}}}}, Json::array({{{"ports", ports}}}))));
  }
  for (const char* space : {"kube-system", "default", "kube-public", "kube-node-lease"}) {
    Json account = bare_object("v1", "ServiceAccount", space, "default");
    account["automountServiceAccountToken"] = false;
    TRY(objects.require(account));
  }
  return {};
}

// Or Helm would refuse to install the chart that has the same classes.
Result<> hand_runtime_classes_to_helm(Objects& objects) {
  for (const char* name : {"nvidia", "nvidia-experimental", "crun"}) {
    TRY(objects.patch(bare_object("node.k8s.io/v1", "RuntimeClass", "", name), R"({"metadata": {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": "rke2-runtimeclasses", "meta.helm.sh/release-namespace": "kube-system"}}})"_json));
  }
  return {};
}

// The addresses from which a flannel node reaches the pods of other nodes.
struct FlannelAddresses {
  Strings blocks;

  static FlannelAddresses read(const Json& node) {
    FlannelAddresses addresses;
    if (annotation_of(node, "flannel.alpha.coreos.com/public-ip").empty()) return addresses;
    for (const Json& range : value_at(node, "/spec/podCIDRs")) {
      const std::string first = split(text_at(range, ""), '/').front();
      addresses.blocks.push_back(first + (contains(first, ":") ? "/128" : "/32"));
    }
    return addresses;
  }
};

}  // namespace

Result<> run_start_hooks(const Attempt& attempt) {
  const NodeConfig& config = attempt.config;
  Objects objects(attempt.client, attempt.stop);
  Json dns = bare_object("v1", "ConfigMap", "kube-system", "cluster-dns");
  dns["data"] = {{"clusterDNS", config.cluster_dns().front().text()},
                 {"clusterDomain", config.settings.cluster_domain}};
  if (TRY(objects.find(dns)).is_null()) TRY(objects.require(dns));
  if (path_exists(attempt.root / (config.runtime_folder() / "charts/rke2-runtimeclasses.yaml")) &&
      !has_item(config.settings.disable, "rke2-runtimeclasses"))
    TRY(hand_runtime_classes_to_helm(objects));
  return config.settings.profile == Profile::cis ? harden_namespaces(objects) : Result<>{};
}

Result<> keep_host_network_policies(const Attempt& attempt) {
  const Settings& settings = attempt.config.settings;
  if (settings.profile != Profile::cis || !has_item(settings.cni, "canal")) return {};
  Objects objects(attempt.client, attempt.stop);
  Mirror<FlannelAddresses> nodes;
  std::set<std::string> written;
  const auto write = [&] {
    std::set<std::string> blocks;
    for (const FlannelAddresses& node : nodes.all()) blocks.insert(node.blocks.begin(), node.blocks.end());
    // A rule that names no source would let all in.
    if (blocks == written || blocks.empty()) return;
    Json rule;
    for (const std::string& block : blocks) rule["from"].push_back({{"ipBlock", {{"cidr", block}}}});
    for (const std::string& space : guarded_namespaces) {
      const auto done =
          objects.require(network_policy(space, "rke2-flannel-host-networking", Json::object(), Json::array({rule})));
      if (!done)
        return attempt.reporter.notice(
            {Notice::Level::warning, event::cluster_object_failed, done.error(), {}, Notice::Repeat::once});
    }
    written = blocks;
  };
  return nodes.watch(attempt.client, {.collection = "/api/v1/nodes"}, write, attempt.stop);
}

}  // namespace podstage
