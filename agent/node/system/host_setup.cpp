#include "node/system/host_setup.h"

#include <algorithm>

#include "base/process.h"
#include "config/host/node_config.h"
#include "node/system/sysctl.h"

namespace podstage {
namespace {

bool uses_ipv6(const NodeConfig& config) {
  return std::ranges::any_of(config.cluster_cidrs(), [](const Cidr& range) { return range.network.ipv6; });
}

// Some are built in, and most load on first use. The lack of one that matters shows in its sysctls.
void load_modules(const NodeConfig& config) {
  Strings modules{"overlay", "nf_conntrack", "br_netfilter", "iptable_nat", "iptable_filter"};
  if (uses_ipv6(config)) modules.insert(modules.end(), {"ip6table_nat", "ip6table_filter"});
  std::erase_if(modules, [](const std::string& name) { return path_exists("/sys/module/" + name); });
  if (modules.empty()) return;
  modules.insert(modules.begin(), {"/sbin/modprobe", "--all"});
  std::ignore = run_program({modules});
}

// kube-proxy is told to leave conntrack alone, unless the operator's own arguments say otherwise.
void add_conntrack_settings(const NodeConfig& config, std::vector<Sysctl>& settings) {
  const Arguments& arguments = config.settings.of(Component::kube_proxy).arguments;
  if (find_argument(arguments, "conntrack-max-per-core") == nullptr) {
    const Argument* least = find_argument(arguments, "conntrack-min");
    const long entries = std::max(32768 * ::sysconf(_SC_NPROCESSORS_ONLN),
                                  parse_integer<long>(least != nullptr ? least->value : "").value_or(131072));
    // In a container, the size is the host's to set.
    constexpr std::string_view size = "net.netfilter.nf_conntrack_max";
    if (is_writable_sysctl(size) && read_sysctl(size) < entries) settings.push_back({size, entries});
  }
  if (find_argument(arguments, "conntrack-tcp-timeout-established") == nullptr) {
    settings.push_back({"net.netfilter.nf_conntrack_tcp_timeout_established", 86400});
  }
  if (find_argument(arguments, "conntrack-tcp-timeout-close-wait") == nullptr) {
    settings.push_back({"net.netfilter.nf_conntrack_tcp_timeout_close_wait", 3600});
  }
}

std::vector<Sysctl> network_sysctls(const NodeConfig& config) {
  const bool proxy = config.runs(Component::kube_proxy);
  std::vector<Sysctl> settings{{"net.ipv4.conf.all.forwarding", 1}, {"net.ipv4.conf.default.forwarding", 1}};
  if (proxy) settings.push_back({"net.bridge.bridge-nf-call-iptables", 1});
  if (uses_ipv6(config)) {
    settings.push_back({"net.ipv6.conf.all.forwarding", 1});
    settings.push_back({"net.ipv6.conf.default.forwarding", 1});
    settings.push_back({"net.core.devconf_inherit_init_net", 1});
    if (proxy) settings.push_back({"net.bridge.bridge-nf-call-ip6tables", 1});
  }
  add_conntrack_settings(config, settings);
  return settings;
}

}  // namespace

std::vector<Error> set_up_kernel(const Root& root, const NodeConfig& config) {
  if (!root.is_host()) return {};
  load_modules(config);
  Strings refused;
  for (const Sysctl& setting : network_sysctls(config)) {
    if (read_sysctl(setting.name) != setting.value && !write_sysctl(setting)) refused.push_back(setting.text());
  }
  if (refused.empty()) return {};
  return {{std::nullopt, fmt::format("cannot set {}", join(refused, ", ")),
           "install kmod and this kernel's modules, above all br_netfilter and nf_conntrack"}};
}

Result<> set_up_folders(const Root& root, const NodeConfig& config) {
  const Layout& layout = config.layout();
  TRY(make_directories(root / layout.pod_manifests(), 0700));
  if (!config.is_server()) return {};
  TRY(make_directories(root / layout.server(), 0700));
  TRY(make_directories(root / layout.manifests(), 0700));
  if (!config.runs(Component::etcd)) return {};
  TRY(make_directories(TRY(root.guarded(layout.etcd())), 0700));
  if (const auto owner = config.etcd_owner()) return give_tree(root, layout.etcd(), *owner);
  return {};
}

}  // namespace podstage
