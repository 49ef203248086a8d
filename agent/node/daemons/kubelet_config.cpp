#include <algorithm>

#include "base/json.h"
#include "base/text.h"
#include "base/yaml/yaml.h"
#include "config/release/program_names.h"
#include "node/daemons/daemon_facts.h"
#include "peers/systemd/units.h"

namespace podstage {
namespace {

fs::path fallback_resolv_conf(const Layout& layout) { return layout.agent() / "etc/resolv.conf"; }
std::string runtime_endpoint(const NodeConfig& config) { return fmt::format("unix://{}", config.runtime_socket()); }

Json fixed_kubelet_settings() {
  return {
      {"apiVersion", "kubelet.config.k8s.io/v1beta1"},
      {"kind", "KubeletConfiguration"},
      {"authentication", {{"anonymous", {{"enabled", false}}}, {"webhook", {{"enabled", true}, {"cacheTTL", "2m0s"}}}}},
      {"authorization",
       {{"mode", "Webhook"}, {"webhook", {{"cacheAuthorizedTTL", "5m0s"}, {"cacheUnauthorizedTTL", "30s"}}}}},
      {"cpuManagerReconcilePeriod", "10s"},
      {"evictionHard", {{"imagefs.available", "5%"}, {"nodefs.available", "5%"}}},
      {"evictionMinimumReclaim", {{"imagefs.available", "10%"}, {"nodefs.available", "10%"}}},
      {"evictionPressureTransitionPeriod", "5m0s"},
      {"failSwapOn", false},
      {"fileCheckFrequency", "20s"},
      {"httpCheckFrequency", "20s"},
      {"imageMinimumGCAge", "2m0s"},
      {"logging", {{"format", "text"}, {"flushFrequency", "5s"}}},
      {"nodeStatusReportFrequency", "5m0s"},
      {"nodeStatusUpdateFrequency", "10s"},
      {"runtimeRequestTimeout", "2m0s"},
      {"serializeImagePulls", false},
      {"streamingConnectionIdleTimeout", "4h0m0s"},
      {"syncFrequency", "1m0s"},
      {"volumeStatsAggPeriod", "1m0s"},
  };
}

Json kubelet_settings(const NodeConfig& config, const CgroupFacts& cgroups, const KubeletFacts& facts) {
  const Settings& settings = config.settings;
  const fs::path agent = config.layout().agent();
  const bool ipv6 = config.node_ips().front().ipv6;
  Json json = fixed_kubelet_settings();
  json["address"] = settings.bind_address.value_or(IpAddress::any(ipv6)).text();
  json["authentication"]["x509"]["clientCAFile"] = agent / "client-ca.crt";
  json["cgroupDriver"] = cgroups.systemd_driver ? "systemd" : "cgroupfs";
  json["clusterDomain"] = settings.cluster_domain;
  json["containerRuntimeEndpoint"] = runtime_endpoint(config);
  json["healthzBindAddress"] = IpAddress::loopback(ipv6).text();
  json["logging"]["verbosity"] = settings.verbosity;
  json["resolvConf"] = facts.resolv_conf.empty() ? fallback_resolv_conf(config.layout()) : facts.resolv_conf;
  json["staticPodPath"] = config.layout().pod_manifests();
  json["tlsCertFile"] = agent / "serving-kubelet.crt";
  json["tlsPrivateKeyFile"] = agent / "serving-kubelet.key";
  for (const IpAddress& address : config.cluster_dns()) json["clusterDNS"].push_back(address.text());
  for (const auto& [key, value, effect] : settings.node_taints) {
    json["registerWithTaints"].push_back({{"key", key}, {"effect", effect}});
    if (!value.empty()) json["registerWithTaints"].back()["value"] = value;
  }
  if (settings.protect_kernel_defaults) json["protectKernelDefaults"] = true;
  if (!cgroups.has_cpu_controller) json["cpuCFSQuota"] = false;
  if (!config.is_server() || settings.servicelb) {
    json["allowedUnsafeSysctls"] = Strings{"net.ipv4.ip_forward", "net.ipv6.conf.all.forwarding"};
  }
  return json;
}

// RKE2's supervisor takes these for itself.
bool is_for_the_supervisor(const Argument& argument) {
  const std::string name = join(split(argument.name, '_'), "-");
  return name == "config" || name == "config-dir" || is_old_logging_flag(name);
}

Arguments default_kubelet_arguments(const NodeConfig& config, const KubeletFacts& facts) {
  const Settings& settings = config.settings;
  Strings labels;
  for (const auto& [name, value] : settings.node_labels) labels.push_back(fmt::format("{}={}", name, value));
  Arguments arguments{
      {"config-dir", kubelet_drop_ins(config.layout())},
      {"hostname-override", config.host.node_name},
      {"kubeconfig", config.layout().agent() / "kubelet.kubeconfig"},
      {"node-labels", join(labels, ",")},
      {"read-only-port", "0"},
  };
  const IpAddresses addresses = config.node_ips();
  const bool dual_stack = std::ranges::count(addresses, !addresses.front().ipv6, &IpAddress::ipv6) > 0;
  if (config.builtin_cloud_controller()) arguments.push_back({"cloud-provider", "external"});
  if (config.builtin_cloud_controller() || !dual_stack) arguments.push_back({"node-ip", comma_joined(addresses)});
  if (contains(config.runtime_socket().native(), "containerd")) {
    arguments.push_back({"containerd", config.runtime_socket()});
  }
  if (facts.has_credential_provider) {
    arguments.push_back({"image-credential-provider-bin-dir", settings.image_credential_provider_bin_dir});
    arguments.push_back({"image-credential-provider-config", settings.image_credential_provider_config});
  }
  if (!settings.vmodule.empty()) arguments.push_back({"vmodule", settings.vmodule});
  return arguments;
}

Strings kubelet_command(const NodeConfig& config, const KubeletFacts& facts) {
  const fs::path& own = config.settings.kubelet_path;
  Strings argv{own.empty() ? config.runtime_folder() / "bin/kubelet" : own,
               "--volume-plugin-dir=/var/lib/kubelet/volumeplugins", "--file-check-frequency=5s",
               "--sync-frequency=30s"};
  if (const std::string provider = config.cloud_provider(); !provider.empty()) {
    argv.push_back("--cloud-provider=" + provider);
  }
  Arguments user = config.settings.kubelet_arguments;
  std::erase_if(user, is_for_the_supervisor);
  std::ranges::move(to_flags(merge_arguments(default_kubelet_arguments(config, facts), user)),
                    std::back_inserter(argv));
  return argv;
}

}  // namespace

Daemon render_kubelet(const NodeConfig& config, const CgroupFacts& cgroups, const KubeletFacts& facts) {
  const Layout& layout = config.layout();
  Daemon daemon{.name = "kubelet",
                .unit = std::string(kubelet_unit),
                .layout = layout,
                .argv = kubelet_command(config, facts),
                .environment = config.kubelet_environment(),
                .operator_files = facts.operator_files};
  daemon.files = {
      {layout.agent() / "etc/crictl.yaml", to_yaml({{"runtime-endpoint", runtime_endpoint(config)}})},
      {kubelet_defaults_path(layout), to_yaml(kubelet_settings(config, cgroups, facts))},
  };
  if (facts.resolv_conf.empty()) {
    daemon.files.push_back({fallback_resolv_conf(layout), "nameserver 8.8.8.8\nnameserver 2001:4860:4860::8888\n"});
  }
  for (const char* name : {"kubelet.kubeconfig", "client-kubelet.crt", "client-kubelet.key", "serving-kubelet.crt",
                           "serving-kubelet.key", "client-ca.crt", "server-ca.crt"}) {
    daemon.credentials.push_back(layout.agent() / name);
  }
  return daemon;
}

}  // namespace podstage
