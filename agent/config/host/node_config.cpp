#include "config/host/node_config.h"

#include "base/crypto.h"
#include "base/text.h"
#include "config/release/differences.h"

namespace podstage {
namespace {

Cidrs ranges_or_default(const Cidrs& configured, const HostFacts& host, const char* ipv4, const char* ipv6) {
  return configured.empty() ? Cidrs{parse_cidr(host.addresses.front().ipv6 ? ipv6 : ipv4).value()} : configured;
}

Reference choose_image(const std::optional<Reference>& chosen, const Reference& standard, const Settings& settings) {
  if (chosen) return *chosen;
  return settings.system_default_registry.empty() ? standard : standard.in_registry(settings.system_default_registry);
}

bool is_rancher_provider(std::string_view name) { return name == "rancher-vsphere" || name == "harvester"; }

}  // namespace

Cidrs NodeConfig::cluster_cidrs() const {
  return ranges_or_default(settings.cluster_cidrs, host, "10.42.0.0/16", "fd00:42::/56");
}

Cidrs NodeConfig::service_cidrs() const {
  return ranges_or_default(settings.service_cidrs, host, "10.43.0.0/16", "fd00:43::/112");
}

IpAddresses NodeConfig::cluster_dns() const {
  if (!settings.cluster_dns.empty()) return settings.cluster_dns;
  IpAddresses addresses;
  for (const Cidr& range : service_cidrs()) addresses.push_back(range.address_at(10));
  return addresses;
}

IpAddress NodeConfig::loopback() const { return IpAddress::loopback(service_cidrs().front().network.ipv6); }

IpAddresses NodeConfig::node_ips() const {
  IpAddresses addresses = host.addresses;
  if (addresses.size() > 1 && addresses[0].ipv6 != cluster_cidrs().front().network.ipv6) {
    std::swap(addresses[0], addresses[1]);
  }
  return addresses;
}

Strings NodeConfig::certified_addresses() const {
  Strings texts;
  for (const IpAddresses* addresses : {&host.addresses, &settings.node_external_ips}) {
    for (const IpAddress& address : *addresses) texts.push_back(address.text());
  }
  return texts;
}

HostPort NodeConfig::api_relay() const {
  return {IpAddress::loopback(host.addresses.front().ipv6).text(), static_cast<std::uint16_t>(settings.relay_port - 1)};
}

Environment NodeConfig::proxy_environment() const {
  if (!is_server()) return proxies;
  Strings exempt;
  for (const std::string_view name : {"NO_PROXY", "no_proxy"}) {
    const auto variable = std::ranges::find(proxies, name, &Variable::name);
    if (variable != proxies.end()) std::ranges::move(split(variable->value, ','), std::back_inserter(exempt));
  }
  std::erase(exempt, "");
  exempt.insert(exempt.end(),
                {".svc", '.' + settings.cluster_domain, comma_joined(cluster_cidrs()), comma_joined(service_cidrs())});

  Environment environment = proxies;
  std::erase_if(environment, [](const Variable& variable) { return variable.name == "no_proxy"; });
  auto no_proxy = std::ranges::find(environment, "NO_PROXY", &Variable::name);
  if (no_proxy == environment.end()) no_proxy = environment.insert(no_proxy, {.name = "NO_PROXY"});
  no_proxy->value = join(exempt, ",");
  return environment;
}

Environment NodeConfig::inherited_environment() const {
  Environment inherited = environment;
  std::erase_if(inherited, [](const Variable& variable) {
    const auto starts_with = [&](const char* prefix) { return variable.name.starts_with(prefix); };
    // The daemons' units set that HOME themselves.
    return std::ranges::any_of(std::array{"RKE2_", "RKE_", "CATTLE_", "CONTAINERD_", "PODSTAGE_", "NOTIFY_SOCKET"},
                               starts_with) ||
           to_lower(variable.name).ends_with("_proxy") || variable.name == "PATH" ||
           variable == Variable{"HOME", "/root"};
  });
  std::ranges::sort(inherited, {}, &Variable::name);
  return inherited;
}

Environment NodeConfig::kubelet_environment() const {
  Environment variables{{"PATH", join(search_path(), ":")}};
  for (const Variable& variable : proxy_environment()) {
    if (to_lower(variable.name).ends_with("_proxy") && !variable.name.starts_with("CONTAINERD_")) {
      variables.push_back(variable);
    }
  }
  return overlay(std::move(variables), inherited_environment());
}

Environment NodeConfig::containerd_environment() const {
  constexpr std::string_view prefix = "CONTAINERD_";
  Environment variables = kubelet_environment();
  for (const auto& [name, value] : environment) {
    if (!name.starts_with(prefix) || name == prefix || name == "CONTAINERD_LOG_LEVEL") continue;
    variables = overlay(std::move(variables), {{name.substr(prefix.size()), value}});
  }
  // The order in which a caller has them must not restart containerd.
  std::ranges::stable_sort(variables, {}, &Variable::name);
  return variables;
}

Strings NodeConfig::search_path() const {
  Strings folders{runtime_folder() / "bin"};
  const std::string usual = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
  for (const std::string& folder : split(value_of(environment, "PATH") + ':' + usual, ':')) {
    if (folder.starts_with('/')) add_once(folders, folder);
  }
  return folders;
}

bool NodeConfig::runs(Component component) const {
  if (component == Component::kube_proxy) return !settings.of(component).disabled;
  if (!is_server()) return false;
  if (component == Component::etcd) return settings.datastore == Datastore::own_etcd;
  if (settings.cluster_reset) return false;
  if (component == Component::cloud_controller_manager) return builtin_cloud_controller() || settings.servicelb;
  return !settings.of(component).disabled;
}

std::vector<Component> NodeConfig::components() const {
  std::vector<Component> running;
  std::ranges::copy_if(all_components, std::back_inserter(running), [&](Component each) { return runs(each); });
  return running;
}

bool NodeConfig::builtin_cloud_controller() const {
  if (settings.of(Component::cloud_controller_manager).disabled) return false;
  const auto& name = settings.cloud_provider_name;
  return !name || (since::cloud_controller_beside_providers.covers(release.version) && !is_rancher_provider(*name));
}

std::string NodeConfig::cloud_provider() const {
  const std::string name = settings.cloud_provider_name.value_or("");
  if (is_rancher_provider(name) || (since::ovirt_provider.covers(release.version) && name == "ovirt")) {
    return "external";
  }
  return name == "aws" ? "" : name;
}

Reference NodeConfig::image(Component component) const {
  const Reference& standard = component == Component::etcd                       ? release.etcd
                              : component == Component::cloud_controller_manager ? release.cloud_provider
                                                                                 : release.kubernetes;
  return choose_image(settings.of(component).image, standard, settings);
}

Reference NodeConfig::pause_image() const { return choose_image(settings.pause_image, release.pause, settings); }

Reference NodeConfig::runtime_image() const { return choose_image(settings.runtime_image, release.runtime, settings); }

Reference NodeConfig::service_lb_image() const { return choose_image({}, release.service_lb, settings); }

Reference NodeConfig::helm_job_image() const {
  return choose_image(settings.charts.job_image, release.helm_job, settings);
}

std::string NodeConfig::image_key(std::string_view name) const {
  bool chosen = (name == "pause" && settings.pause_image) || (name == "runtime" && settings.runtime_image);
  for (const Component each : all_components) chosen = chosen || (name == name_of(each) && settings.of(each).image);
  if (chosen) return fmt::format("{}-image", name);
  if (settings.system_default_registry.empty()) return "";
  return settings.origin("system-default-registry") ? "system-default-registry" : "prime";
}

std::string NodeConfig::runtime_id() const {
  const Reference image = runtime_image();
  if (!image.digest.empty()) return image.digest.substr(image.digest.find(':') + 1);
  // RKE2 hashes the reference as it was first spelt, and a registry without a prefix does not change that.
  std::string spelling = settings.runtime_image_text;
  if (spelling.empty()) {
    const std::string& registry = settings.system_default_registry;
    spelling =
        fmt::format("{}{}:{}", contains(registry, "/") ? registry + '/' : "", release.runtime.repository, image.tag);
  }
  return fmt::format("{}-{}", image.tag, sha256_hex(spelling).substr(0, 12));
}

fs::path NodeConfig::runtime_socket() const {
  return owns_containerd() ? fs::path(containerd_socket) : settings.container_runtime_endpoint;
}

KeyValues NodeConfig::cluster_settings() const {
  KeyValues values{
      {"cluster-cidr", comma_joined(cluster_cidrs())},
      {"service-cidr", comma_joined(service_cidrs())},
      {"cluster-dns", comma_joined(cluster_dns())},
      {"cluster-domain", settings.cluster_domain},
      {"system-default-registry", settings.system_default_registry},
      {"disable-kube-proxy", fmt::to_string(!runs(Component::kube_proxy))},
      {"disable-cloud-controller", fmt::to_string(!builtin_cloud_controller())},
  };
  for (const Argument& argument : settings.of(Component::kube_apiserver).arguments) {
    if (argument.name == "tls-cipher-suites" || argument.name == "tls-min-version") {
      values.emplace_back("kube-apiserver-arg", argument.flag());
    }
  }
  return values;
}

Environment proxy_variables(const Environment& environment) {
  Environment proxies = overlay({}, environment);
  std::erase_if(proxies, [](const Variable& variable) { return !contains(to_lower(variable.name), "proxy"); });
  return proxies;
}

}  // namespace podstage
