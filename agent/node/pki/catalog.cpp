#include "node/pki/catalog.h"

#include <algorithm>
#include "config/host/node_config.h"

namespace podstage {
namespace {

// Loopback comes first, and no name twice.
Strings with_loopback(std::initializer_list<Strings> groups) {
  Strings all{"localhost", "127.0.0.1", "::1"};
  for (const Strings& group : groups) {
    for (const std::string& name : group) {
      if (!name.empty()) add_once(all, name);
    }
  }
  return all;
}

}  // namespace

std::string api_url(const std::string& host) { return "https://" + HostPort{host, api_port}.text(); }

std::string api_url(const NodeConfig& config) {
  if (config.has_relays()) return "https://" + config.api_relay().text();
  const auto& server = config.settings.server;
  return api_url(config.is_server() || !server ? config.loopback().text() : server->host);
}

std::vector<Leaf> server_leaves(const Strings& names, const std::string& cluster_domain) {
  using enum CertificateUsage;
  const std::string masters = "system:masters";
  const Strings local = with_loopback({});
  const Strings etcd = with_loopback({names, {"kine.sock"}});
  const Strings api = with_loopback(
      {names,
       {"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc." + cluster_domain}});
  return {
      {"client-admin", client_ca, {"system:admin", masters}, "admin"},
      {"client-supervisor", client_ca, {"system:rke2-supervisor", masters}, "supervisor"},
      {"client-kube-apiserver", client_ca, {"system:apiserver", masters}, "api-server"},
      {"client-controller", client_ca, {"system:kube-controller-manager"}, "controller"},
      {"client-scheduler", client_ca, {"system:kube-scheduler"}, "scheduler"},
      {"client-rke2-cloud-controller", client_ca, {"rke2-cloud-controller-manager"}, "cloud-controller"},
      {"client-auth-proxy", request_header_ca, {"system:auth-proxy"}},
      {"serving-kube-apiserver", server_ca, {"kube-apiserver", "", server, api}},
      {"kube-scheduler/kube-scheduler", server_ca, {"kube-scheduler", "", server, local}},
      {"kube-controller-manager/kube-controller-manager", server_ca, {"kube-controller-manager", "", server, local}},
      {"etcd/client", etcd_server_ca, {"etcd-client"}},
      {"etcd/server-client", etcd_server_ca, {"etcd-server", "", both, etcd}, "", /*read_by_etcd=*/true},
      {"etcd/peer-server-client", etcd_peer_ca, {"etcd-peer", "", both, etcd}, "", /*read_by_etcd=*/true},
  };
}

std::vector<Leaf> node_leaves(const std::string& node, const Strings& addresses) {
  return {
      {"serving-kubelet", server_ca, {node, "", CertificateUsage::server, with_loopback({{node}, addresses})}},
      {"client-kubelet", client_ca, {"system:node:" + node, "system:nodes"}, "kubelet"},
      {"client-kube-proxy", client_ca, {"system:kube-proxy"}, "kubeproxy"},
      {"client-rke2-controller", client_ca, {"system:rke2-controller"}, "rke2controller"},
  };
}

}  // namespace podstage
