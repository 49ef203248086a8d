#include "base/crypto.h"
#include "base/json.h"
#include "base/yaml/yaml.h"
#include "config/release/differences.h"
#include "node/pods/etcd_config.h"
#include "node/pods/mounts.h"
#include "node/pods/pod_arguments.h"
#include "node/pods/side_files.h"

namespace podstage {
namespace {

fs::path list_path(const Layout& layout, Component component) {
  return layout.images() / fmt::format("{}-image.txt", name_of(component));
}

Json probe_action(const Layout& layout, const PodRow& row, std::string_view path) {
  const std::uint16_t port = row.ports.back().number;
  if (row.probe_method != ProbeMethod::kubectl) {
    const char* scheme = row.probe_method == ProbeMethod::http ? "HTTP" : "HTTPS";
    return {{"httpGet", {{"host", "localhost"}, {"path", path}, {"port", port}, {"scheme", scheme}}}};
  }
  const Strings command{"kubectl",
                        "get",
                        fmt::format("--server=https://localhost:{}/", port),
                        fmt::format("--client-certificate={}", layout.tls() / "client-kube-apiserver.crt"),
                        fmt::format("--client-key={}", layout.tls() / "client-kube-apiserver.key"),
                        fmt::format("--certificate-authority={}", layout.tls() / "server-ca.crt"),
                        fmt::format("--raw={}", path)};
  return {{"exec", {{"command", command}}}};
}

void add_probes(Json& container, const Layout& layout, const PodRow& row, const ComponentSettings& own) {
  struct Probe {
    std::string name;
    std::string_view path;
    int delay, period, failures;
  };
  for (const auto& [name, path, delay, period, failures] :
       {Probe{"livenessProbe", row.liveness, 10, 10, 8}, Probe{"startupProbe", row.startup, 10, 10, 24},
        Probe{"readinessProbe", row.readiness, 0, 1, 3}}) {
    if (path.empty()) continue;
    std::map<std::string, int> timings = own.probes.contains(name) ? own.probes.at(name) : std::map<std::string, int>{};
    timings.insert({{"initialDelaySeconds", delay},
                    {"timeoutSeconds", 15},
                    {"periodSeconds", period},
                    {"failureThreshold", failures}});
    if (row.probe_method == ProbeMethod::kubectl) timings["periodSeconds"] = std::max(timings["periodSeconds"], 5);
    std::erase_if(timings, [](const auto& timing) { return timing.second == 0; });
    container[name] = probe_action(layout, row, path);
    container[name].update(timings);
  }
}

Json pod_resources(const PodRow& row, const ComponentSettings& own) {
  ComponentSettings::Resources requests = own.requests;
  requests.insert({{"cpu", Quantity{std::string(row.cpu)}}, {"memory", Quantity{std::string(row.memory)}}});
  Json resources = Json::object();
  for (const auto& [kind, amounts] : {std::pair{"requests", requests}, {"limits", own.limits}}) {
    for (const auto& [name, quantity] : amounts) {
      if (quantity) resources[kind][name] = quantity->text;
    }
  }
  return resources;
}

// FILE_HASH is what restarts a pod when a certificate changes.
Json pod_variables(const NodeConfig& config, const StaticPod& pod, const PodFacts& facts) {
  Sha256 hash;
  for (const fs::path& file : pod.hashed_files) {
    if (const auto content = facts.files.find(file); content != facts.files.end()) hash.update(content->second);
  }
  Json list = Json::array();
  for (const Environment& part : {Environment{{"FILE_HASH", hash.finish()}}, config.proxy_environment(),
                                  config.settings.of(pod.component).extra_env}) {
    for (const auto& [name, value] : part) {
      list.push_back({{"name", name}});
      if (!value.empty()) list.back()["value"] = value;
    }
  }
  return list;
}

Json pod_spec(const NodeConfig& config, const StaticPod& pod, const PodRow& row, const std::vector<Mount>& mounts,
              const PodFacts& facts) {
  const ComponentSettings& own = config.settings.of(pod.component);
  Json container{{"name", pod.name},
                 {"image", pod.image.qualified()},
                 {"imagePullPolicy", "IfNotPresent"},
                 {"command", Strings{pod.name}},
                 {"args", to_flags(pod.arguments)},
                 {"env", pod_variables(config, pod, facts)},
                 {"resources", pod_resources(row, own)},
                 {"securityContext", {{"privileged", row.privileged}}}};
  if (!pod.health_url.empty()) add_probes(container, config.layout(), row, own);
  if (since::ports_and_own_probes.covers(config.release.version)) {
    for (const auto& [name, number] : row.ports) {
      container["ports"].push_back({{"name", name}, {"containerPort", number}, {"protocol", "TCP"}});
    }
  }

  Json spec{{"hostNetwork", true}, {"priorityClassName", "system-cluster-critical"}};
  for (const Mount& mount : mounts) {
    spec["volumes"].push_back({{"name", mount.name}, {"hostPath", {{"path", mount.source}, {"type", mount.type}}}});
    container["volumeMounts"].push_back({{"name", mount.name}, {"mountPath", mount.destination}});
    if (mount.read_only) container["volumeMounts"].back()["readOnly"] = true;
  }
  if (const auto owner = config.etcd_owner(); owner && pod.component == Component::etcd) {
    spec["securityContext"] = {{"runAsUser", owner->user}, {"runAsGroup", owner->group}};
  }
  if (config.settings.selinux) spec["securityContext"]["seLinuxOptions"]["type"] = row.selinux_type;
  spec["containers"].push_back(std::move(container));
  return spec;
}

Json pod_metadata(const NodeConfig& config, const StaticPod& pod, const PodFacts& facts) {
  Json metadata{{"name", pod.name},
                {"namespace", "kube-system"},
                {"labels", {{"component", pod.name}, {"tier", "control-plane"}}}};
  if (!since::no_creation_timestamp.covers(config.release.version)) metadata["creationTimestamp"] = nullptr;
  if (pod.component == Component::etcd) {
    metadata["annotations"][std::string(etcd_initial_annotation)] =
        etcd_initial_values(config, facts).dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
  }
  return metadata;
}

// The kubelet's probes ask "localhost"; this asks the family that the program was told to listen on.
std::string health_url(const NodeConfig& config, const StaticPod& pod, const PodRow& row) {
  // RKE2 gives such a pod probes all the same, and the kubelet then kills it every few minutes.
  if (const Argument* port = find_argument(pod.arguments, "secure-port"); port != nullptr && port->value == "0")
    return {};
  const Argument* bound =
      find_argument(pod.arguments, pod.component == Component::kube_proxy ? "healthz-bind-address" : "bind-address");
  const bool ipv6 =
      bound != nullptr ? bound->value.starts_with("::") || bound->value.starts_with('[') : config.loopback().ipv6;
  return fmt::format("{}://{}:{}{}", row.probe_method == ProbeMethod::http ? "http" : "https",
                     IpAddress::loopback(ipv6).host(), row.ports.back().number,
                     row.readiness.empty() ? row.liveness : row.readiness);
}

StaticPod render_pod(const NodeConfig& config, Component component, const PodFacts& facts) {
  const PodRow row = pod_row(config, component);
  StaticPod pod{.component = component,
                .name = std::string(name_of(component)),
                .image = config.image(component),
                .arguments = pod_arguments(config, component)};
  pod.health_url = health_url(config, pod, row);
  for (const PodPort& port : row.ports) {
    if (!pod.health_url.empty()) pod.ports.push_back(port.number);
  }
  const std::vector<Mount> mounts = pod_mounts(config, component, pod.arguments, facts);
  for (const Mount& mount : mounts) {
    if (mount.name.starts_with("file")) pod.hashed_files.emplace_back(mount.destination);
  }
  for (const std::string& file : named_files(config, row, pod.arguments, facts)) {
    const auto names_it = [&](const Argument& argument) {
      return argument.value == file && !argument.key.empty() && argument.key != "data-dir";
    };
    if (!facts.files.contains(file) && std::ranges::any_of(pod.arguments, names_it))
      pod.absent_files.emplace_back(file);
  }

  Json manifest{{"apiVersion", "v1"},
                {"kind", "Pod"},
                {"metadata", pod_metadata(config, pod, facts)},
                {"spec", pod_spec(config, pod, row, mounts, facts)},
                {"status", Json::object()}};
  manifest["metadata"]["uid"] = pod.uid =
      sha256_hex(manifest.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace)).substr(0, 32);
  pod.manifest = {.path = manifest_path(config.layout(), component),
                  .content = to_yaml(manifest),
                  .mode = config.settings.profile == Profile::none ? mode_t{0644} : mode_t{0600}};
  if (const auto old = facts.manifests.find(component); old != facts.manifests.end() &&
                                                        old->second != pod.manifest.content &&
                                                        same_meaning(old->second, pod.manifest.content)) {
    if (std::string uid = manifest_uid(old->second); !uid.empty()) {
      pod.uid = std::move(uid);
      pod.manifest.content = old->second;
    }
  }
  pod.list = {.path = list_path(config.layout(), component),
              .content = pod.image.qualified() + '\n',
              .mode = 0644,
              .directory_mode = 0755};
  return pod;
}

}  // namespace

fs::path manifest_path(const Layout& layout, Component component) {
  return layout.pod_manifests() / fmt::format("{}.yaml", name_of(component));
}

const StaticPod* StaticPods::find(Component component) const {
  const auto found = std::ranges::find(pods, component, &StaticPod::component);
  return found == pods.end() ? nullptr : &*found;
}

bool StaticPods::generates(const fs::path& path) const {
  const auto is_it = [&](const ManagedFile& file) {
    return file.path == path && file.rewrite == ManagedFile::Rewrite::when_different;
  };
  return std::ranges::any_of(side_files, is_it) ||
         std::ranges::any_of(pods, [&](const StaticPod& pod) { return std::ranges::any_of(pod.side_files, is_it); });
}

StaticPods render_pods(const NodeConfig& config, const PodFacts& facts) {
  const std::vector<SideFile> generated = side_files(config, facts);
  PodFacts complete = facts;
  for (const SideFile& side : generated) complete.files[side.file.path] = side.file.content;

  StaticPods result;
  for (const Component component : all_components) {
    if (config.runs(component)) {
      result.pods.push_back(render_pod(config, component, complete));
    } else {
      result.obsolete.push_back(manifest_path(config.layout(), component));
      result.obsolete.push_back(list_path(config.layout(), component));
    }
  }
  for (const SideFile& side : generated) {
    const auto pod =
        std::ranges::find_if(result.pods, [&](const StaticPod& each) { return each.component == side.reader; });
    (pod == result.pods.end() ? result.side_files : pod->side_files).push_back(side.file);
  }
  for (const StaticPod& pod : result.pods) {
    for (const fs::path& path : pod.hashed_files) {
      if (is_operator_file(config.layout(), generated, path))
        result.operator_files[path] = sha256_hex(complete.files[path]);
    }
  }
  return result;
}

}  // namespace podstage
