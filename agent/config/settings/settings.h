#pragma once

#include <sys/types.h>

#include "base/layout.h"
#include "base/net/address.h"
#include "config/release/release.h"
#include "config/settings/arguments.h"
#include "config/settings/chart_settings.h"
#include "config/settings/merged_config.h"
#include "config/settings/snapshot_settings.h"

namespace podstage {

enum class Profile { none, etcd, cis };
// What the API server reaches through the tunnels: nothing, kubelets, or pods too.
enum class EgressMode { disabled, agent, pod, cluster };
enum class EncryptionProvider { aescbc, secretbox };
// Where the API server keeps its data. Without etcd of its own, a server with `server` set uses the other servers'.
enum class Datastore { own_etcd, other_servers, external_etcd, kine };

struct Label {
  std::string name;
  std::string value;
};

struct Taint {
  std::string key;
  std::string value;
  std::string effect;
};

// See read_token().
struct Token {
  std::string text;
  fs::path file;
  std::optional<Error> unknown;  // Why nobody can tell whether the operator has set one.

  [[nodiscard]] bool is_set() const { return !text.empty() || !file.empty(); }
};

struct ServerUrl {
  std::string text;
  std::string host;  // A name or an address, without brackets or port.
  std::uint16_t port = 443;
};

struct ExtraMount {
  std::size_t position = 0;  // In its list, which names the volume.
  std::string source;
  std::string destination;
  bool read_only = false;
  std::string type;  // A HostPathType; empty for whatever is found.
};

// A Kubernetes quantity in canonical form.
struct Quantity {
  std::string text;
  bool operator==(const Quantity&) const = default;
};

struct ComponentSettings {
  // By "cpu" and "memory". An empty one removes the default.
  using Resources = std::map<std::string, std::optional<Quantity>>;

  bool disabled = false;
  std::optional<Reference> image;
  Arguments arguments;
  Environment extra_env;
  std::vector<ExtraMount> extra_mounts;
  Resources requests;
  Resources limits;
  std::map<std::string, std::map<std::string, int>> probes;  // By the manifest's names: livenessProbe, periodSeconds.
};

// What the operator asked for, with fixed defaults filled in. NodeConfig has what depends on the host or the release.
struct Settings {
  Layout layout;

  // podstage
  std::optional<Version> release;
  bool auto_apply = false;
  bool take_over = false;
  bool allow_version_skew = false;
  std::optional<SocketAddress> metrics_address;

  // Logging
  bool debug = false;
  int verbosity = 0;
  std::string vmodule;
  std::string log_file;
  bool also_log_to_stderr = false;

  // The node
  std::string node_name;
  bool node_name_from_metadata = false;  // Also with cloud-provider-name: aws.
  bool with_node_id = false;
  IpAddresses node_ips;
  IpAddresses node_external_ips;
  Strings node_internal_dns;
  Strings node_external_dns;
  std::vector<Label> node_labels;
  std::vector<Taint> node_taints;
  std::optional<IpAddress> bind_address;
  std::optional<IpAddress> advertise_address;
  Profile profile = Profile::none;
  bool selinux = false;

  // The cluster
  Cidrs cluster_cidrs;
  Cidrs service_cidrs;
  IpAddresses cluster_dns;
  std::string cluster_domain;
  std::string service_node_port_range;
  std::optional<ServerUrl> server;
  bool cluster_reset = false;
  std::string cluster_reset_snapshot;
  EgressMode egress_mode = EgressMode::agent;
  std::uint16_t relay_port = 6444;  // On a worker, to the supervisors. The relay to the API has the port below.
  Strings disable;
  Strings cni;

  // Credentials
  Token token;
  Token agent_token;
  Strings tls_sans;
  EncryptionProvider encryption_provider = EncryptionProvider::aescbc;
  fs::path write_kubeconfig;  // Empty for rke2.yaml itself.
  mode_t write_kubeconfig_mode = 0600;
  std::string write_kubeconfig_group;

  // Images and containerd
  std::string system_default_registry;
  Strings airgap_extra_registries;
  fs::path private_registry;
  bool disable_default_registry_endpoint = false;
  std::optional<Reference> pause_image;
  std::optional<Reference> runtime_image;
  std::string runtime_image_text;       // As typed, which names its folder.
  fs::path container_runtime_endpoint;  // The socket's path, without unix://. Empty for the node's own containerd.
  std::string snapshotter;
  std::string default_runtime;
  bool nonroot_devices = false;

  // The kubelet
  bool disable_agent = false;
  Arguments kubelet_arguments;
  fs::path kubelet_path;  // Empty for the runtime's.
  fs::path resolv_conf;
  bool protect_kernel_defaults = false;  // Also with profile cis.
  fs::path image_credential_provider_bin_dir;
  fs::path image_credential_provider_config;

  // Static pods
  std::array<ComponentSettings, all_components.size()> components;
  fs::path audit_policy_file;       // Empty for no audit; profile cis has a default.
  fs::path pod_security_admission;  // Empty for the generated one.
  bool etcd_expose_metrics = false;
  Datastore datastore = Datastore::own_etcd;
  std::string datastore_endpoint;
  fs::path datastore_ca_file;
  fs::path datastore_cert_file;
  fs::path datastore_key_file;
  std::optional<std::string> cloud_provider_name;  // As typed; see NodeConfig::cloud_provider().
  fs::path cloud_provider_config;
  bool servicelb = false;
  std::string servicelb_namespace;

  SnapshotSettings snapshots;
  ChartSettings charts;

  std::map<std::string, Origin, std::less<>> origins;
  KeyValues as_flags;  // See flags_of().

  [[nodiscard]] const ComponentSettings& of(Component component) const {
    return components[static_cast<std::size_t>(component)];
  }
  // Where the key got its last value; empty if it is not set.
  [[nodiscard]] std::optional<Origin> origin(std::string_view key) const;
};

struct Interpretation {
  Settings settings;        // A faulty value is left at its default.
  Diagnostics diagnostics;  // Those of reading too.
};

[[nodiscard]] std::string_view name_of(EgressMode mode);

// Does no I/O.
[[nodiscard]] Interpretation interpret(const MergedConfig& config);

// The file's trimmed content if one is named, else the text; empty if neither is set.
[[nodiscard]] Result<std::string> read_token(const Root& root, const Token& token);

}  // namespace podstage
