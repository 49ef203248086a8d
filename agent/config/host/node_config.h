#pragma once

#include "config/host/host_facts.h"

namespace podstage {

// The free space below which the kubelet evicts pods: nodefs.available and imagefs.available, whichever is more.
struct DiskEviction {
  double fraction = 0.05;
  std::uint64_t bytes = 0;
  std::optional<Origin> origin;

  [[nodiscard]] std::uint64_t threshold(std::uint64_t file_system_size) const {
    return std::max(bytes, static_cast<std::uint64_t>(fraction * static_cast<double>(file_system_size)));
  }
};

// What the kubelet takes from its flags and files, as far as podstage needs to know.
struct KubeletLimits {
  DiskEviction disk_eviction;
  std::size_t max_pods = 110;
  std::uint16_t port = 10250;
};

inline constexpr std::uint16_t api_port = 6443;
inline constexpr std::uint16_t supervisor_port = 9345;
inline constexpr std::uint16_t stream_port = 10010;  // containerd's, for exec and port-forward.

// All that decides what a node should be. The methods do no I/O.
struct NodeConfig {
  Role role = Role::server;
  Settings settings;
  Release release;
  HostFacts host;
  Environment proxies;  // See proxy_variables().
  // All of the service's variables, as its unit has them now. A generation stores only their effects.
  Environment environment;
  KubeletLimits kubelet_limits;  // Likewise from the operator's files as they are now.

  [[nodiscard]] const Layout& layout() const { return settings.layout; }
  [[nodiscard]] bool is_server() const { return role == Role::server; }

  // A worker that has got its cluster's settings from a supervisor, and so reaches its servers through the link.
  // A credentials file has no egress mode, and a worker's own files cannot set one.
  [[nodiscard]] bool has_relays() const {
    return !is_server() && settings.server && settings.origin("egress-selector-mode");
  }
  [[nodiscard]] bool can_join() const {
    return !is_server() && settings.server && (settings.token.is_set() || has_relays());
  }
  // A server that gets the cluster's keys and its place in etcd from another one, unless it has etcd's data already.
  [[nodiscard]] bool joins_etcd() const { return runs(Component::etcd) && settings.server; }
  // Where that worker's programs find the API.
  [[nodiscard]] HostPort api_relay() const;
  [[nodiscard]] Cidrs cluster_cidrs() const;
  [[nodiscard]] Cidrs service_cidrs() const;
  [[nodiscard]] IpAddresses cluster_dns() const;
  // Of the first service range's family.
  [[nodiscard]] IpAddress loopback() const;
  // For the kubelet and kube-proxy: the host's addresses, led by the first cluster range's family.
  [[nodiscard]] IpAddresses node_ips() const;
  // The host's addresses, then the external ones.
  [[nodiscard]] Strings certified_addresses() const;
  // For pods and daemons: on a server, NO_PROXY is always there and covers the cluster.
  [[nodiscard]] Environment proxy_environment() const;

  // What RKE2's containerd and kubelet inherit from it, but for PATH and the proxies. Sorted.
  [[nodiscard]] Environment inherited_environment() const;
  // The same with those two.
  [[nodiscard]] Environment kubelet_environment() const;
  // The kubelet's, and each CONTAINERD_X as X.
  [[nodiscard]] Environment containerd_environment() const;
  // The runtime's own folder leads, not the `bin` link: an upgrade must not reach a daemon before its restart.
  [[nodiscard]] Strings search_path() const;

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
  [[nodiscard]] Reference service_lb_image() const;
  [[nodiscard]] Reference helm_job_image() const;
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

// The API server finds its own address by the default route, unless a setting gives it one.
[[nodiscard]] Result<> check_default_route(const NodeConfig& config);

}  // namespace podstage
