#include "node/preflight/preflight.h"

#include <algorithm>

#include "base/text.h"
#include "config/host/node_config.h"
#include "node/etcd/data.h"
#include "node/pki/credentials.h"
#include "node/preflight/ports.h"
#include "node/preflight/rke2.h"
#include "node/system/sysctl.h"

namespace podstage {
namespace {

using Refusals = std::vector<Error>;

void check_supervisor_needs(const Root& root, const NodeConfig& config, Refusals& refusals) {
  const Settings& settings = config.settings;
  const auto refuse = [&](std::string_view key, std::string_view what, std::string_view way_out) {
    refusals.push_back({settings.origin(key), fmt::format("{}: {} needs RKE2's supervisor", key, what),
                        fmt::format("{}; or leave the node to RKE2, with `podstage preload` beside it", way_out)});
  };
  if (settings.datastore == Datastore::kine && !settings.datastore_endpoint.empty()) {
    refuse("datastore-endpoint", "an SQL datastore (kine)", "use etcd");
  } else if (settings.datastore == Datastore::kine) {
    refuse("disable-etcd", "SQLite (kine) in place of etcd", "remove the key, or name an etcd in datastore-endpoint");
  } else if (settings.datastore == Datastore::other_servers) {
    refuse("disable-etcd", "reaching the other servers' etcd", "name that etcd in datastore-endpoint");
  }
  if (settings.server && settings.datastore == Datastore::external_etcd &&
      !path_exists(root / (settings.layout.tls() / "server-ca.key"))) {
    refuse("server", "joining a cluster that has an external etcd", "let RKE2 join it, then take it over");
  }
  if (settings.of(Component::kube_apiserver).disabled) {
    refuse("disable-apiserver", "a server without an API server", "remove the key");
  }
  if (settings.cluster_reset) {
    refusals.push_back({settings.origin("cluster-reset"), "cluster-reset: each start would drop the other servers",
                        "remove the key, and run `podstage server --cluster-reset` once, from a shell"});
  }
  if (settings.disable_agent) {
    refusals.push_back({settings.origin("disable-agent"), "disable-agent: without a kubelet no static pod can run",
                        "remove the key; `node-taint` keeps other pods away"});
  }
}

void check_rke2_units(const Rke2Units& units, Refusals& refusals) {
  Strings names = units.active;
  for (const std::string& unit : units.enabled) add_once(names, unit);
  for (const std::string& unit : names) {
    const bool active = has_item(units.active, unit);
    refusals.push_back(
        {std::nullopt,
         fmt::format("{} is {}, but only one of the two programs can run this node", unit,
                     active ? "active" : "enabled"),
         fmt::format("run `systemctl disable --now {}`; or keep it, and use `podstage preload` beside it", unit)});
  }
}

Error take_over_refusal(const NodeConfig& config) {
  return {Origin{config.layout().data_dir}, "RKE2 made this folder, and some things stop if podstage takes it over",
          "to go ahead, set `podstage-take-over: true`; to keep RKE2, use `podstage preload` beside it"};
}

// etcd's member keeps its first name for good, so the kubelet's certificate knows the node's last name better.
Result<> check_node_name(const Root& root, const NodeConfig& config, Refusals& refusals) {
  const Layout& layout = config.layout();
  if (!config.runs(Component::etcd) || !has_etcd_data(root, layout)) return {};
  const std::string member = TRY(read_guarded(root, layout.etcd() / "name")).value_or("");
  std::string before = member.substr(0, member.rfind('-'));
  std::string now = config.host.base_name;
  constexpr std::string_view prefix = "system:node:";
  const auto kubelet = summarize_certificate(root, layout.agent() / "client-kubelet.crt");
  if (kubelet && *kubelet && (*kubelet)->common_name.starts_with(prefix)) {
    before = (*kubelet)->common_name.substr(prefix.size());
    now = config.host.node_name;
  }
  if (before.empty() || before == now) return {};
  refusals.push_back(
      {config.settings.origin("node-name"),
       fmt::format("node-name: etcd's data here belongs to the node \"{}\", but the name is now \"{}\"", before, now),
       fmt::format("set `node-name: {}`; a server with etcd data cannot be renamed", before)});
  return {};
}

void check_etcd_user(const NodeConfig& config, Refusals& refusals) {
  if (config.settings.profile == Profile::none || !config.runs(Component::etcd) || config.etcd_owner()) return;
  refusals.push_back({config.settings.origin("profile"), "profile: the user and group \"etcd\" are missing",
                      "run `useradd --system --user-group --no-create-home --shell /sbin/nologin etcd`"});
}

// The kubelet may not set these itself, and would exit.
void check_kernel_defaults(const Settings& settings, Refusals& refusals) {
  if (!settings.protect_kernel_defaults) return;
  const std::string key = settings.profile == Profile::cis ? "profile" : "protect-kernel-defaults";
  for (const Sysctl& wanted : {Sysctl{"vm.overcommit_memory", 1}, Sysctl{"vm.panic_on_oom", 0},
                               Sysctl{"kernel.panic", 10}, Sysctl{"kernel.panic_on_oops", 1}}) {
    const auto value = read_sysctl(wanted.name);
    if (!value || *value == wanted.value) continue;
    refusals.push_back({settings.origin(key),
                        fmt::format("{}: {} is {}, but must be {}", key, wanted.name, *value, wanted.value),
                        fmt::format("add {} to /etc/sysctl.d/60-cis.conf, and run `sysctl --system`", wanted.text())});
  }
}

// A program that the operator has moved, perhaps to make room for a load balancer, is not checked.
std::vector<PortUse> needed_ports(const NodeConfig& config, std::vector<PortUse> ports) {
  const auto is_moved = [](const Arguments& arguments, std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(names, [&](auto name) { return find_argument(arguments, name) != nullptr; });
  };
  for (const Component component : all_components) {
    if (is_moved(config.settings.of(component).arguments,
                 {"bind-address", "secure-port", "healthz-bind-address", "listen-client-urls", "listen-peer-urls",
                  "listen-metrics-urls"})) {
      std::erase_if(ports, [&](const PortUse& use) { return use.component == name_of(component); });
    }
  }
  if (is_moved(config.settings.kubelet_arguments, {"address", "healthz-bind-address"})) {
    std::erase_if(ports, [](const PortUse& use) { return use.component == "the kubelet"; });
  }
  if (config.owns_containerd()) ports.push_back({stream_port, "containerd"});
  if (config.is_server() && !config.settings.bind_address) ports.push_back({supervisor_port, "the supervisor"});
  if (config.has_relays()) {
    for (const std::uint16_t port : {config.api_relay().port, config.settings.relay_port})
      ports.push_back({port, "the link"});
  }
  return ports;
}

}  // namespace

Result<std::vector<Error>> preflight(const Root& root, const NodeConfig& config, const PreflightInputs& inputs) {
  Refusals refusals;
  if (config.is_server()) check_supervisor_needs(root, config, refusals);
  const Rke2Units units = TRY(find_rke2_units(root));
  check_rke2_units(units, refusals);
  const bool has_run = has_node_state(root, config.layout());
  if (has_run && !inputs.owns_folder && !config.settings.take_over) refusals.push_back(take_over_refusal(config));
  TRY(check_node_name(root, config, refusals));
  check_etcd_user(config, refusals);
  if (!root.is_host()) return refusals;

  check_kernel_defaults(config.settings, refusals);
  if (!units.supervisor_active()) {
    std::ranges::move(TRY(ports_held_by_strangers(needed_ports(config, inputs.ports), has_run)),
                      std::back_inserter(refusals));
  }
  return refusals;
}

}  // namespace podstage
