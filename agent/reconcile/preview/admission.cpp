#include "reconcile/preview/admission.h"

#include "base/text.h"
#include "images/import/space.h"
#include "node/daemons/kubelet_files.h"
#include "node/preflight/preflight.h"
#include "reconcile/inputs/release_choice.h"

namespace podstage {
namespace {

// A new folder would mean a new, empty cluster beside the real one.
Result<> check_data_dir(const Root& root, const StoredState& stored, const NodeConfig& config) {
  const Store last = Store::last_used(root);
  if (stored.owned || last.layout() == config.layout() || !TRY(last.read()).owned) return {};
  return fail({.origin = config.settings.origin("data-dir"),
               .problem = fmt::format("data-dir is now {}, but this node's data is in {}", config.layout().data_dir,
                                      last.layout().data_dir),
               .remedy = "set it back; or stop podstage and its pods, move the folder there, and start podstage"});
}

Result<> check_address(const Root& root, const NodeConfig& config) {
  if (!root.is_host()) return {};
  if (!config.host.has_address)
    return fail("this host has no network address yet", "give a network interface an address, or set node-ip");
  return check_default_route(config);
}

Result<> check_member_address(const Root& root, const NodeConfig& config) {
  const auto roster = config.runs(Component::etcd) ? read_roster(root, config.layout()) : std::nullopt;
  return roster ? check_move(config, *roster) : Result<>{};
}

Result<> check_clock(const Root& root, const DesiredNode& node) {
  if (root.is_host() && node.credentials.not_valid_yet) return fail(*node.credentials.not_valid_yet);
  return {};
}

Result<> check_upgrade(const Root& root, const StoredState& stored, const NodeConfig& config) {
  const auto running = running_version(root, config.layout(), stored);
  if (!running || *running == config.release.version) return {};
  TRY(check_version_step(*running, config));
  return check_disk_room(root, config, TRY(take_inventory(root, config, Search::quick)));
}

// Only a network that this server has staged; the controller guards those of the others.
Result<> check_network(const Root& root, const StoredState& stored, const NodeConfig& config) {
  if (!stored.current || config.settings.charts.allow_cni_uninstall) return {};
  const Strings before = disabled_manifests(stored.current->spec.config().settings);
  for (const std::string& name : disabled_manifests(config.settings)) {
    if (!is_network_chart(name) || has_item(before, name) ||
        !contains(read_file(root / (config.layout().manifests() / (name + ".yaml"))).value_or(""), "chartContent"))
      continue;
    return fail({config.settings.origin(has_item(config.settings.disable, name) ? "disable" : "cni"),
                 fmt::format("this would uninstall {}, and all pods would lose their network", name),
                 "set `cni` and `disable` back; to do it anyway, set podstage-allow-cni-uninstall: true"});
  }
  return {};
}

// "v3.6.6" of v3.6.6-k3s1-build20251210.
std::string etcd_version(const NodeConfig& config) {
  const Reference image = config.image(Component::etcd);
  return image.digest.empty() ? image.tag.substr(0, image.tag.find('-')) : image.digest;
}

}  // namespace

Result<> check_version_step(const Version& from, const NodeConfig& to) {
  const Version& wanted = to.release.version;
  if (to.settings.allow_version_skew || (wanted >= from && wanted.minor <= from.minor + 1)) return {};
  const std::string step = fmt::format("going from {} to {}", from.text(), wanted.text());
  constexpr std::string_view override = "to do it anyway, set podstage-allow-version-skew: true";
  const bool down = wanted < from;
  return fail({.origin = to.settings.origin("podstage-release"),
               .problem = down ? step + " is a downgrade, and older programs may not read the newer ones' data"
                               : step + " skips a minor version, which Kubernetes does not support",
               .remedy = down ? fmt::format("stay on {} or later; {}", from.text(), override)
                              : fmt::format("upgrade to a v1.{} release first; {}", from.minor + 1, override)});
}

Result<> check_disk_room(const Root& root, const NodeConfig& config, const Inventory& inventory) {
  if (inventory.bytes_to_import == 0) return {};
  const fs::path folder = config.layout().containerd_root();
  const DiskSpace space = TRY(disk_space(root / folder));
  const std::uint64_t reserve = config.kubelet_limits.disk_eviction.threshold(space.capacity);
  if (space.available >= inventory.bytes_to_import + reserve) return {};
  return fail(fmt::format("the new images need about {} in {}, which has {} free; below {} the kubelet evicts pods",
                          format_bytes(inventory.bytes_to_import), folder, format_bytes(space.available),
                          format_bytes(reserve)),
              fmt::format("free {} more there, for example by removing the archives of earlier releases",
                          format_bytes(inventory.bytes_to_import + reserve - space.available)));
}

Result<std::vector<Error>> refusals(const Root& root, const StoredState& stored, const DesiredNode& node) {
  PreflightInputs inputs{.owns_folder = stored.owned};
  for (const StaticPod& pod : node.pods.pods) {
    for (const std::uint16_t port : pod.ports) inputs.ports.push_back({port, pod.name});
  }
  const KubeletPorts kubelet = kubelet_ports(root, *node.spec.daemon("kubelet"));
  for (const std::uint16_t port : {kubelet.api, kubelet.health}) inputs.ports.push_back({port, "the kubelet"});
  std::vector<Error> reasons = TRY(preflight(root, node.config, inputs));
  for (const Result<>& check :
       {check_data_dir(root, stored, node.config), check_address(root, node.config),
        check_member_address(root, node.config), check_clock(root, node), check_etcd_data(root, stored, node.config),
        check_upgrade(root, stored, node.config), check_network(root, stored, node.config)}) {
    if (!check) reasons.push_back(check.error());
  }
  return reasons;
}

std::optional<std::string> rollback_barrier(const NodeSpec& from, const NodeSpec& to, bool etcd_was_reached) {
  if (from.release.version != to.release.version) {
    return fmt::format("release {} to {}", from.release.version.text(), to.release.version.text());
  }
  const NodeConfig now = from.config();
  const NodeConfig then = to.config();
  if (now.layout() != then.layout()) {
    return fmt::format("data folder {} to {}", now.layout().data_dir, then.layout().data_dir);
  }
  if (etcd_was_reached && now.runs(Component::etcd) && etcd_version(now) != etcd_version(then)) {
    return fmt::format("etcd {} to {}", etcd_version(now), etcd_version(then));
  }
  return std::nullopt;
}

}  // namespace podstage
