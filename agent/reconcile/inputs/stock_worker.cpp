#include "reconcile/inputs/stock_worker.h"

#include "base/json.h"
#include "node/daemons/daemon_facts.h"
#include "node/pods/document.h"
#include "node/pods/pods.h"

namespace podstage {

KeyValues settings_left_by_rke2(const Root& root, const Layout& layout) {
  const Json kubelet = read_document(read_file(root / kubelet_defaults_path(layout)).value_or(""));
  if (!kubelet.is_object() || !path_exists(root / (layout.agent() / "etc/rke2-agent-load-balancer.json"))) return {};
  KeyValues settings;
  if (const std::string domain = text_at(kubelet, "/clusterDomain"); !domain.empty()) {
    settings.emplace_back("cluster-domain", domain);
  }
  for (const Json& address : value_at(kubelet, "/clusterDNS"))
    settings.emplace_back("cluster-dns", text_at(address, ""));
  const fs::path proxy = root / manifest_path(layout, Component::kube_proxy);
  if (!path_exists(proxy)) settings.emplace_back("disable-kube-proxy", "true");
  for (const Json& flag : value_at(read_document(read_file(proxy).value_or("")), "/spec/containers/0/args")) {
    constexpr std::string_view name = "--cluster-cidr=";
    if (const std::string text = text_at(flag, ""); text.starts_with(name)) {
      settings.emplace_back("cluster-cidr", text.substr(name.size()));
    }
  }
  return settings;
}

}  // namespace podstage
