#include "config/settings/settings.h"

#include <re2/re2.h>

#include "base/files.h"
#include "base/net/http.h"
#include "base/text.h"
#include "config/settings/labels.h"
#include "config/settings/quantities.h"
#include "config/settings/value_reader.h"

namespace podstage {
namespace {

Strings texts_of(const Values& values) {
  Strings texts;
  for (const Value& value : values) texts.push_back(value.text);
  return texts;
}

template <class T>
std::vector<T> parse_each(ValueReader& reader, std::string_view key, std::optional<T> (*parse)(std::string_view),
                          std::string_view complaint, std::string_view example) {
  std::vector<T> parsed;
  for (const Value& piece : reader.pieces(key, Severity::error)) {
    if (const auto value = parse(piece.text)) {
      parsed.push_back(*value);
    } else {
      reader.reject(Severity::error, key, piece, complaint, fmt::format("write one such as {}", example));
    }
  }
  return parsed;
}

IpAddresses read_addresses(ValueReader& reader, std::string_view key) {
  return parse_each(reader, key, parse_address, "is not an IP address", "192.0.2.10 or 2001:db8::10");
}

Cidrs read_ranges(ValueReader& reader, std::string_view key) {
  return parse_each(reader, key, parse_cidr, "is not an address range", "10.42.0.0/16 or fd00:42::/56");
}

std::optional<IpAddress> read_address(ValueReader& reader, std::string_view key) {
  if (reader.text(key).empty()) return std::nullopt;
  const IpAddresses addresses = read_addresses(reader, key);
  if (addresses.size() > 1) reader.report(Severity::error, key, "there is more than one address", "keep one");
  return addresses.empty() ? std::nullopt : std::optional{addresses.front()};
}

// The service runs in "/", so a shell in another folder must not read a relative path otherwise.
fs::path read_path(const ValueReader& reader, std::string_view key) {
  const std::string text = reader.text(key);
  return text.empty() ? fs::path{} : fs::path("/") / text;
}

void warn_of_refusal(ValueReader& reader, std::string_view key, const Value& item, const Result<>& checked) {
  if (checked) return;
  reader.report(Severity::warning, key, item.origin, checked.error().problem + ", so the kubelet refuses to start",
                checked.error().remedy);
}

std::vector<Label> read_labels(ValueReader& reader) {
  std::vector<Label> labels;
  for (const Value& item : reader.items("node-label")) {
    // RKE2 joins the items with commas, so the kubelet takes "a=b,c=d" for two labels.
    for (Label& label : parse_labels(item.text)) {
      warn_of_refusal(reader, "node-label", item, check_node_label(label));
      labels.push_back(std::move(label));
    }
  }
  return labels;
}

std::vector<Taint> read_taints(ValueReader& reader) {
  static const RE2 pattern("([^=:]+)=?([^=:]*):(NoSchedule|PreferNoSchedule|NoExecute)");
  std::vector<Taint> taints;
  for (const Value& item : reader.items("node-taint")) {
    if (Taint taint; RE2::FullMatch(item.text, pattern, &taint.key, &taint.value, &taint.effect)) {
      warn_of_refusal(reader, "node-taint", item, check_label_syntax({taint.key, taint.value}));
      taints.push_back(std::move(taint));
    } else {
      reader.reject(Severity::error, "node-taint", item, "is not a taint",
                    "write key=value:NoSchedule, or with the effect PreferNoSchedule or NoExecute");
    }
  }
  return taints;
}

void read_own_keys(ValueReader& reader, Settings& settings) {
  if (const std::string text = reader.text("podstage-release"); !text.empty()) {
    if (const auto version = parse_version(text)) {
      settings.release = *version;
    } else {
      reader.report(Severity::error, "podstage-release", version.error().problem, version.error().remedy);
    }
  }
  if (const std::string text = reader.text("podstage-metrics-address"); !text.empty()) {
    constexpr std::uint16_t lowest_port = 1024;  // The service has no right to a lower one.
    if (const auto address = parse_socket_address(text); address && address->port >= lowest_port) {
      settings.metrics_address = address;
    } else {
      reader.report(Severity::error, "podstage-metrics-address",
                    fmt::format("{:?} is not an IP address with a port from {}", text, lowest_port),
                    "write one such as 127.0.0.1:9346, or :9346 for all addresses");
    }
  }
  settings.auto_apply = reader.flag("podstage-auto-apply");
  settings.take_over = reader.flag("podstage-take-over");
  settings.allow_version_skew = reader.flag("podstage-allow-version-skew");
}

void read_node(ValueReader& reader, Settings& settings) {
  settings.layout.data_dir = (read_path(reader, "data-dir") / "").lexically_normal().parent_path();
  settings.debug = reader.flag("debug");
  settings.verbosity = parse_integer<int>(reader.text("v")).value_or(0);
  settings.vmodule = reader.text("vmodule");
  settings.log_file = reader.text("log");
  settings.also_log_to_stderr = reader.flag("alsologtostderr");

  settings.node_name = reader.text("node-name");
  settings.node_name_from_metadata =
      reader.flag("node-name-from-cloud-provider-metadata") || reader.text("cloud-provider-name") == "aws";
  settings.with_node_id = reader.flag("with-node-id");
  settings.node_ips = read_addresses(reader, "node-ip");
  settings.node_external_ips = read_addresses(reader, "node-external-ip");
  settings.node_internal_dns = texts_of(reader.pieces("node-internal-dns", Severity::warning));
  settings.node_external_dns = texts_of(reader.pieces("node-external-dns", Severity::warning));
  settings.node_labels = read_labels(reader);
  settings.node_taints = read_taints(reader);
  settings.bind_address = read_address(reader, "bind-address");
  settings.advertise_address = read_address(reader, "advertise-address");
  if (reader.text("profile") == "cis") settings.profile = Profile::cis;
  if (reader.text("profile") == "etcd") settings.profile = Profile::etcd;
  settings.selinux = reader.flag("selinux");
}

void read_cluster(ValueReader& reader, Settings& settings) {
  settings.cluster_cidrs = read_ranges(reader, "cluster-cidr");
  settings.service_cidrs = read_ranges(reader, "service-cidr");
  settings.cluster_dns = read_addresses(reader, "cluster-dns");
  settings.cluster_domain = reader.text("cluster-domain");
  settings.service_node_port_range = reader.text("service-node-port-range");
  if (const std::string text = reader.text("server"); !text.empty()) {
    if (auto url = parse_url(text); url && to_lower(text).starts_with("https://")) {
      std::erase_if(url->host, [](char letter) { return letter == '[' || letter == ']'; });
      settings.server = ServerUrl{text, url->host, parse_integer<std::uint16_t>(url->port).value_or(443)};
    } else {
      reader.reject(Severity::error, "server", reader.config().values("server").back(), "is not an https URL",
                    "write https://HOST:9345");
    }
  }
  settings.cluster_reset = reader.flag("cluster-reset");
  for (const EgressMode mode : {EgressMode::disabled, EgressMode::pod, EgressMode::cluster}) {
    if (reader.text("egress-selector-mode") == name_of(mode)) settings.egress_mode = mode;
  }
  if (const auto port = parse_integer<std::uint16_t>(reader.text("lb-server-port")); port > 1024) {
    settings.relay_port = *port;
  } else {
    reader.report(Severity::warning, "lb-server-port", "this is not a port from 1025 to 65535, so 6444 applies",
                  "write a free port; the one below it must be free too");
  }
  for (const Value& item : reader.config().values("disable")) {
    for (const std::string& name : split(item.text, ',')) {
      if (!trim(name).empty()) settings.disable.emplace_back(trim(name));
    }
  }
  settings.cni = reader.is_set("cni") ? texts_of(reader.pieces("cni", Severity::error)) : Strings{reader.text("cni")};
}

void read_credentials(ValueReader& reader, Settings& settings) {
  settings.token = {reader.text("token"), read_path(reader, "token-file")};
  settings.agent_token = {reader.text("agent-token"), read_path(reader, "agent-token-file")};
  settings.tls_sans = texts_of(reader.pieces("tls-san", Severity::warning));
  if (reader.text("secrets-encryption-provider") == "secretbox") {
    settings.encryption_provider = EncryptionProvider::secretbox;
  }
  settings.write_kubeconfig = read_path(reader, "write-kubeconfig");
  settings.write_kubeconfig_group = reader.text("write-kubeconfig-group");
  const std::string text = reader.text("write-kubeconfig-mode");
  if (const auto mode = parse_integer<mode_t>(text.starts_with("0o") ? text.substr(2) : text, 8);
      mode && *mode <= 0777) {
    settings.write_kubeconfig_mode = *mode;
  } else {
    reader.report(Severity::warning, "write-kubeconfig-mode",
                  fmt::format("{:?} is not an octal mode, so 0600 applies", text), "write one such as \"0640\"");
  }
}

bool check_registry(ValueReader& reader, std::string_view key, const Value& value) {
  if (is_registry_prefix(value.text)) return true;
  reader.reject(Severity::error, key, value, "is not a registry", "write HOST[:PORT][/PREFIX], without https://");
  return false;
}

void read_images(ValueReader& reader, Settings& settings) {
  constexpr std::string_view registry_key = "system-default-registry";
  if (!reader.is_set(registry_key) && reader.flag("prime")) settings.system_default_registry = "registry.rancher.com";
  if (const std::string text = reader.text(registry_key);
      !text.empty() && check_registry(reader, registry_key, reader.config().values(registry_key).back())) {
    settings.system_default_registry = text.substr(0, text.find_last_not_of('/') + 1);
  }
  for (const Value& item : reader.items("airgap-extra-registry")) {
    if (check_registry(reader, "airgap-extra-registry", item)) settings.airgap_extra_registries.push_back(item.text);
  }
  settings.private_registry = read_path(reader, "private-registry");
  settings.disable_default_registry_endpoint = reader.flag("disable-default-registry-endpoint");
  settings.pause_image = read_image(reader, "pause-image");
  if (const auto image = read_image(reader, "runtime-image")) {
    static const RE2 version_tag(R"(v\d.*)");
    if (!image->digest.empty() || RE2::FullMatch(image->tag, version_tag)) {
      settings.runtime_image = image;
      settings.runtime_image_text = trim(reader.text("runtime-image"));
    } else {
      reader.report(Severity::error, "runtime-image",
                    fmt::format("the tag {:?} cannot name a runtime folder", image->tag),
                    "use a digest, or a tag that starts with v and a digit");
    }
  }
  const std::string endpoint = reader.text("container-runtime-endpoint");
  settings.container_runtime_endpoint = endpoint.substr(endpoint.starts_with("unix://") ? 7 : 0);
  if (!endpoint.empty() && !settings.container_runtime_endpoint.is_absolute()) {
    reader.report(Severity::error, "container-runtime-endpoint", fmt::format("{:?} is not a socket's path", endpoint),
                  "write one such as unix:///run/containerd/containerd.sock");
  }
  settings.snapshotter = reader.text("snapshotter");
  settings.default_runtime = reader.text("default-runtime");
  settings.nonroot_devices = reader.flag("nonroot-devices");
}

void read_kubelet(ValueReader& reader, Settings& settings) {
  settings.disable_agent = reader.flag("disable-agent");
  settings.kubelet_arguments = read_arguments(reader, "kubelet-arg");
  settings.kubelet_path = reader.text("kubelet-path");
  settings.resolv_conf = read_path(reader, "resolv-conf");
  settings.protect_kernel_defaults = reader.flag("protect-kernel-defaults") || settings.profile == Profile::cis;
  settings.image_credential_provider_bin_dir = read_path(reader, "image-credential-provider-bin-dir");
  settings.image_credential_provider_config = read_path(reader, "image-credential-provider-config");
}

Datastore datastore_of(const Settings& settings) {
  if (!settings.datastore_endpoint.empty()) {
    static const RE2 etcd_url("(https?|unixs?)://.*");
    return RE2::FullMatch(settings.datastore_endpoint, etcd_url) ? Datastore::external_etcd : Datastore::kine;
  }
  if (!settings.of(Component::etcd).disabled) return Datastore::own_etcd;
  return settings.server ? Datastore::other_servers : Datastore::kine;
}

void read_control_plane(ValueReader& reader, Settings& settings) {
  read_components(reader, settings);
  settings.audit_policy_file = read_path(reader, "audit-policy-file");
  if (settings.audit_policy_file.empty() && settings.profile == Profile::cis) {
    settings.audit_policy_file = fs::path(rke2_etc) / "audit-policy.yaml";
  }
  settings.pod_security_admission = read_path(reader, "pod-security-admission-config-file");
  settings.etcd_expose_metrics = reader.flag("etcd-expose-metrics");
  settings.datastore_endpoint = reader.text("datastore-endpoint");
  settings.datastore = datastore_of(settings);
  settings.datastore_ca_file = read_path(reader, "datastore-cafile");
  settings.datastore_cert_file = read_path(reader, "datastore-certfile");
  settings.datastore_key_file = read_path(reader, "datastore-keyfile");
  if (reader.is_set("cloud-provider-name")) settings.cloud_provider_name = reader.text("cloud-provider-name");
  settings.cloud_provider_config = read_path(reader, "cloud-provider-config");
  settings.servicelb = reader.flag("enable-servicelb") && !has_item(settings.disable, "servicelb");
  settings.servicelb_namespace = reader.text("servicelb-namespace");
}

}  // namespace

std::string_view name_of(EgressMode mode) {
  return std::array{"disabled", "agent", "pod", "cluster"}[static_cast<std::size_t>(mode)];
}

std::optional<Origin> Settings::origin(std::string_view key) const {
  const auto found = origins.find(key);
  return found == origins.end() ? std::nullopt : std::optional{found->second};
}

Interpretation interpret(const MergedConfig& config) {
  Interpretation result{.diagnostics = config.diagnostics};
  for (const auto& [key, setting] : config.settings) {
    if (!setting.values.empty()) result.settings.origins[key] = setting.values.back().origin;
  }
  result.settings.as_flags = flags_of(config);
  ValueReader reader(config, result.diagnostics);
  for (const auto read : {read_own_keys, read_node, read_cluster, read_credentials, read_images, read_kubelet,
                          read_control_plane, read_snapshots, read_charts}) {
    read(reader, result.settings);
  }
  check_settings(reader, result.settings);
  return result;
}

Result<std::string> read_token(const Root& root, const Token& token) {
  if (token.unknown) return fail(*token.unknown);
  if (token.file.empty()) return token.text;
  const std::string content = TRY(read_file(root / token.file, 64 * kib));
  return std::string(trim(join(split_lines(content), "\n")));
}

}  // namespace podstage
