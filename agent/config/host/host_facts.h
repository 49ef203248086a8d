#pragma once

#include "base/managed_file.h"
#include "config/settings/settings.h"

namespace podstage {

struct HostFacts {
  std::string base_name;    // Without with-node-id's suffix: for etcd's member name and the server's certificates.
  std::string node_name;    // The Node object's.
  IpAddresses addresses;    // node-ip, else those of the default route's interface. Never empty.
  bool has_address = true;  // False if loopback stands in, as no interface has an address yet.
  std::optional<Owner> etcd_user;           // Looked up only under a profile; empty if the user or group is missing.
  std::optional<ManagedFile> node_id_file;  // With with-node-id, while /etc/rancher/node/id has to be written.
};

struct HostQuery {
  // The base_name that the service found. It stands in for the cloud's answer and the kernel's host name.
  std::optional<std::string> recorded_name;
  bool may_use_network = false;  // For cloud metadata and DNS. If so, they beat recorded_name.
  Environment environment;       // For AWS_EC2_METADATA_SERVICE_ENDPOINT.
};

[[nodiscard]] std::string kernel_host_name();

// Whether Kubernetes takes it.
[[nodiscard]] bool is_valid_node_name(std::string_view name);

// By name or number, from the node's /etc/group.
[[nodiscard]] std::optional<gid_t> find_group(const Root& root, std::string_view group);

// Never writes.
[[nodiscard]] Result<HostFacts> gather_host_facts(const Root& root, const Settings& settings, const HostQuery& query);

}  // namespace podstage
