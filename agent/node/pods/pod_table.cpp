#include "node/pods/pod_table.h"

#include "config/release/differences.h"

namespace podstage {
namespace {

PodRow newest_row(const Layout& layout, Component component) {
  const auto client = [](const fs::path& folder, const std::string& name) {
    return std::vector{folder / "server-ca.crt", folder / (name + ".crt"), folder / (name + ".key")};
  };
  const fs::path etcd_tls = layout.tls() / "etcd";
  switch (component) {
    case Component::etcd:
      return {.cpu = "200m",
              .memory = "512Mi",
              .ports = {{"client", 2379}, {"peer", 2380}, {"metrics", 2381}},
              .probe_method = ProbeMethod::http,
              .liveness = "/health?serializable=true",
              .startup = "/health?serializable=true",
              .selinux_type = "rke2_service_db_t",
              .directories = {layout.etcd()},
              .certificates = {etcd_tls / "server-client.crt", etcd_tls / "server-client.key",
                               etcd_tls / "server-ca.crt", etcd_tls / "peer-server-client.crt",
                               etcd_tls / "peer-server-client.key", etcd_tls / "peer-ca.crt"}};
    case Component::kube_apiserver:
      return {.cpu = "250m",
              .memory = "1Gi",
              .ports = {{"apiserver", 6443}},
              .probe_method = ProbeMethod::kubectl,
              .liveness = "/livez",
              .startup = "/livez",
              .readiness = "/readyz",
              .mounts_ca_directories = true,
              .mounts_etcd_name = true,
              .directories = {layout.server()}};
    case Component::kube_controller_manager:
      return {.cpu = "200m",
              .memory = "256Mi",
              .ports = {{"metrics", 10257}},
              .liveness = "/healthz",
              .startup = "/healthz",
              .mounts_ca_directories = true,
              .mounts_etcd_name = true,
              .kubeconfig_certificates = client(layout.tls(), "client-controller")};
    case Component::kube_scheduler:
      return {.cpu = "100m",
              .memory = "128Mi",
              .ports = {{"metrics", 10259}},
              .liveness = "/livez",
              .startup = "/livez",
              .readiness = "/readyz",
              .mounts_etcd_name = true,
              .kubeconfig_certificates = client(layout.tls(), "client-scheduler")};
    case Component::cloud_controller_manager:
      return {.cpu = "100m",
              .memory = "128Mi",
              .ports = {{"metrics", 10258}},
              .liveness = "/healthz",
              .startup = "/healthz",
              .mounts_ca_directories = true,
              .kubeconfig_certificates = client(layout.tls(), "client-rke2-cloud-controller")};
    case Component::kube_proxy:
      return {.cpu = "250m",
              .memory = "128Mi",
              .ports = {{"metrics", 10256}},
              .probe_method = ProbeMethod::http,
              .liveness = "/livez",
              .privileged = true,
              .kubeconfig_certificates = client(layout.agent(), "client-kube-proxy")};
  }
  return {};
}

}  // namespace

PodRow pod_row(const NodeConfig& config, Component component) {
  PodRow row = newest_row(config.layout(), component);
  if (!since::ports_and_own_probes.covers(config.release.version)) {
    if (component == Component::kube_scheduler || component == Component::kube_proxy) {
      row.liveness = "/healthz";
      row.readiness = {};
    }
    row.startup = row.liveness;
  } else if (component == Component::etcd && !since::etcd_startup_probe_again.covers(config.release.version)) {
    row.startup = {};
  }
  return row;
}

}  // namespace podstage
