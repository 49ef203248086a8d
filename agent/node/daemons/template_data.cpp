#include "base/json.h"
#include "images/registry/hosts.h"
#include "node/daemons/daemon_facts.h"
#include "node/template/functions.h"

namespace podstage {
namespace {

Json mirror_data(const RegistryMirror& mirror) {
  Json endpoints = Json::array();
  for (const RegistryEndpoint& endpoint : mirror.endpoints) endpoints.push_back(endpoint.written);
  Json rewrites;
  for (const RegistryRewrite& rewrite : mirror.rewrites) rewrites[rewrite.pattern] = rewrite.replacement;
  return {{"Endpoints", endpoints}, {"Rewrites", go::make_map(rewrites, "")}};
}

Json access_data(const RegistryConfig& config) {
  Json data{{"Auth", nullptr}, {"TLS", nullptr}};
  if (const auto& auth = config.auth) {
    data["Auth"] = {{"Username", auth->username},
                    {"Password", auth->password},
                    {"Auth", auth->auth},
                    {"IdentityToken", auth->identity_token}};
  }
  if (const auto& tls = config.tls) {
    data["TLS"] = {{"CAFile", tls->ca_file},
                   {"CertFile", tls->cert_file},
                   {"KeyFile", tls->key_file},
                   {"InsecureSkipVerify", tls->insecure_skip_verify}};
  }
  return data;
}

Json registry_data(const Registries& registries) {
  Json mirrors;
  for (const auto& [name, mirror] : registries.mirrors) mirrors[name] = mirror_data(mirror);
  Json configs;
  for (const auto& [name, config] : registries.configs) configs[name] = access_data(config);
  return {{"Mirrors", go::make_map(mirrors, mirror_data({}))}, {"Configs", go::make_map(configs, access_data({}))}};
}

Json runtime_data(const ContainerRuntime& runtime) {
  return {{"RuntimeType", runtime.type}, {"BinaryName", runtime.binary}};
}

Json agent_data(const NodeConfig& config, const CgroupFacts& cgroups) {
  const Settings& settings = config.settings;
  Strings labels;
  for (const Label& label : settings.node_labels) labels.push_back(label.name + "=" + label.value);
  return {{"PauseImage", config.pause_image().qualified()},
          {"Snapshotter", settings.snapshotter},
          {"CNIBinDir", ""},
          {"CNIConfDir", ""},
          {"ImageServiceSocket", ""},
          {"RuntimeSocket", config.runtime_socket()},
          {"NodeName", config.host.node_name},
          {"NodeIP", config.node_ips().front().text()},
          {"NodeLabels", labels},
          {"ClusterDomain", settings.cluster_domain},
          {"SystemDefaultRegistry", settings.system_default_registry},
          {"Systemd", cgroups.systemd_driver}};
}

Json containerd_data(const NodeConfig& config, const ContainerdFacts& facts) {
  const Layout& layout = config.layout();
  const auto class_file = [&](const std::string& key) {
    return facts.classes.contains(key) ? facts.classes.at(key).path : fs::path();
  };
  return {{"Address", containerd_socket},
          {"State", containerd_state},
          {"Root", layout.containerd_root()},
          {"Opt", layout.containerd_root()},
          {"Log", layout.containerd_root() / "containerd.log"},
          {"Config", containerd_config_path(layout)},
          {"Template", layout.containerd_etc()},
          {"Registry", hosts_directory(layout)},
          {"BlockIOConfig", class_file("blockio_config_file")},
          {"RDTConfig", class_file("rdt_config_file")},
          {"NoDefault", config.settings.disable_default_registry_endpoint},
          {"NonrootDevices", config.settings.nonroot_devices},
          {"SELinux", config.settings.selinux},
          {"Debug", config.settings.debug},
          {"ConfigVersion", facts.version}};
}

}  // namespace

Json template_data(const NodeConfig& config, const CgroupFacts& cgroups, const ContainerdFacts& facts,
                   const Registries& registries) {
  Json runtimes;
  for (const ContainerRuntime& runtime : facts.runtimes) runtimes[runtime.name] = runtime_data(runtime);
  return {{"Program", "rke2"},
          {"NodeConfig",
           {{"AgentConfig", agent_data(config, cgroups)},
            {"Containerd", containerd_data(config, facts)},
            {"SELinux", config.settings.selinux},
            {"DefaultRuntime", config.settings.default_runtime},
            {"Images", config.layout().images()},
            {"NoFlannel", true}}},
          {"DisableCgroup", cgroups.in_user_namespace && !cgroups.has_cpu_controller},
          {"SystemdCgroup", cgroups.systemd_driver},
          {"IsRunningInUserNS", cgroups.in_user_namespace},
          {"EnableUnprivileged", true},
          {"NoDefaultEndpoint", config.settings.disable_default_registry_endpoint},
          {"NonrootDevices", config.settings.nonroot_devices},
          {"PrivateRegistryConfig", registry_data(registries)},
          {"ExtraRuntimes", go::make_map(runtimes, runtime_data({}))}};
}

}  // namespace podstage
