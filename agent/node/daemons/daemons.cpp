#include "node/daemons/daemons.h"

#include <algorithm>

#include "base/text.h"
#include "base/yaml/yaml.h"
#include "node/daemons/daemon_facts.h"

namespace podstage {
namespace {

// A root without /proc or /sys, as under --root, stands for a usual host.
Result<bool> has_cgroup_controller(const Root& root, const std::string& name) {
  if (const auto unified = TRY(read_if_present(root / "/sys/fs/cgroup/cgroup.controllers"))) {
    return contains(fmt::format(" {} ", trim(*unified)), fmt::format(" {} ", name));
  }
  const auto table = TRY(read_if_present(root / "/proc/cgroups"));
  if (!table) return true;
  return std::ranges::any_of(split_lines(*table), [&](const std::string& row) {
    return row.starts_with(name + '\t') && row.ends_with("\t1");
  });
}

// Running pods live in one driver's cgroups, so a node keeps the driver that it has.
Result<std::optional<bool>> systemd_driver_in_use(const Root& root, const NodeConfig& config) {
  const fs::path path = kubelet_defaults_path(config.layout());
  const auto documents = parse_yaml(TRY(read_if_present(root / path)).value_or(""), path);
  if (documents && !documents->empty()) {
    const YamlNode* driver = documents->front().find("cgroupDriver");
    const YamlNode* endpoint = documents->front().find("containerRuntimeEndpoint");
    if (driver != nullptr && (endpoint == nullptr || endpoint->text.ends_with(config.runtime_socket().native()))) {
      return std::optional{driver->text == "systemd"};
    }
  }
  const std::string toml = TRY(read_if_present(root / containerd_config_path(config.layout()))).value_or("");
  if (config.owns_containerd() && !toml.starts_with(generated_by_podstage) && contains(toml, "SystemdCgroup")) {
    return std::optional{contains(toml, "SystemdCgroup = true")};
  }
  return std::optional<bool>{};
}

}  // namespace

Result<CgroupFacts> gather_cgroup_facts(const Root& root, const NodeConfig& config) {
  CgroupFacts facts;
  const auto uid_map = TRY(read_if_present(root / "/proc/self/uid_map"));
  facts.in_user_namespace = uid_map && !trim(*uid_map).ends_with(" 4294967295");
  facts.has_cpu_controller = TRY(has_cgroup_controller(root, "cpu"));
  const bool host_suits = TRY(has_cgroup_controller(root, "cpuset")) && !facts.in_user_namespace;
  facts.systemd_driver = TRY(systemd_driver_in_use(root, config)).value_or(host_suits && config.owns_containerd());
  return facts;
}

Result<DaemonFacts> gather_daemon_facts(const Root& root, const NodeConfig& config) {
  DaemonFacts facts;
  facts.cgroups = TRY(gather_cgroup_facts(root, config));
  if (config.owns_containerd()) facts.containerd = TRY(gather_containerd_facts(root, config));
  facts.kubelet = TRY(gather_kubelet_facts(root, config));
  return facts;
}

Result<Daemons> render_daemons(const NodeConfig& config, const DaemonFacts& facts, const Registries& registries) {
  Daemons daemons{.kubelet = render_kubelet(config, facts.cgroups, facts.kubelet)};
  if (facts.containerd) {
    daemons.warnings = facts.containerd->warnings;
    daemons.containerd = TRY(render_containerd(config, facts.cgroups, *facts.containerd, registries, daemons.warnings));
  }
  return daemons;
}

}  // namespace podstage
