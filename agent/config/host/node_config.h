#pragma once

#include "config/host/host_facts.h"

namespace podstage {

// All that decides what a node should be. The methods do no I/O.
struct NodeConfig {
  Role role = Role::server;
  Settings settings;
  Release release;
  HostFacts host;
  Environment proxies;  // See proxy_variables().

  [[nodiscard]] const Layout& layout() const { return settings.layout; }
  [[nodiscard]] bool is_server() const { return role == Role::server; }

  [[nodiscard]] Cidrs cluster_cidrs() const;
  [[nodiscard]] Cidrs service_cidrs() const;
  [[nodiscard]] IpAddresses cluster_dns() const;
  // Of the first service range's family.
  [[nodiscard]] IpAddress loopback() const;
  // For the kubelet and kube-proxy: the host's addresses, led by the first cluster range's family.
  [[nodiscard]] IpAddresses node_ips() const;
  // For pods and daemons: on a server, NO_PROXY is always there and covers the cluster.
  [[nodiscard]] Environment proxy_environment() const;

  [[nodiscard]] bool runs(Component component) const;
  [[nodiscard]] std::vector<Component> components() const;
  // Whether RKE2's own cloud controller initialises nodes.
  [[nodiscard]] bool builtin_cloud_controller() const;
  // What the kubelet and the controller manager get as --cloud-provider; empty for none.
  [[nodiscard]] std::string cloud_provider() const;
  // Who runs etcd and owns its files, under a profile.
  [[nodiscard]] std::optional<Owner> etcd_owner() const { return host.etcd_user; }

  [[nodiscard]] Reference image(Component component) const;
  // The key that decides that image: "<name>-image", "system-default-registry", "prime", or empty for the release.
  [[nodiscard]] std::string image_key(std::string_view name) const;
  [[nodiscard]] Reference pause_image() const;
  [[nodiscard]] Reference runtime_image() const;
  // The runtime's folder in <data-dir>/data, such as v1.29.12-rke2r1-ee2e42023a73.
  [[nodiscard]] std::string runtime_id() const;
  [[nodiscard]] fs::path runtime_folder() const { return layout().runtimes() / runtime_id(); }
  [[nodiscard]] bool owns_containerd() const { return settings.container_runtime_endpoint.empty(); }
  [[nodiscard]] fs::path runtime_socket() const;

  // What a worker takes from its server, for ConfigSources::cluster.
  [[nodiscard]] KeyValues cluster_settings() const;
};

// Those with "proxy" in their name, in any case: RKE2 passes them on.
[[nodiscard]] Environment proxy_variables(const Environment& environment);

// The faults that show only with the release and the host, such as an argument that this Kubernetes does not have.
[[nodiscard]] Diagnostics review(const Root& root, const NodeConfig& config);

}  // namespace podstage
