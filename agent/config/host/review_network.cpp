#include <algorithm>
#include "config/host/review.h"

namespace podstage {
namespace {

bool has_family(const IpAddresses& addresses, bool ipv6) {
  return std::ranges::count(addresses, ipv6, &IpAddress::ipv6) > 0;
}

IpAddresses networks_of(const Cidrs& ranges) {
  IpAddresses networks;
  for (const Cidr& range : ranges) networks.push_back(range.network);
  return networks;
}

std::optional<Origin> first_origin(const Settings& settings, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (auto origin = settings.origin(key)) return origin;
  }
  return std::nullopt;
}

// RKE2 stops on these. What rests on detected addresses is only a warning, as an address may yet come.
void review_families(const Root& root, const NodeConfig& config, Diagnostics& found) {
  const Settings& settings = config.settings;
  const auto report = [&](bool is_certain, Error error) {
    if (is_certain || (root.is_host() && path_exists(root / config.layout().data_dir))) {
      found.push_back({is_certain ? Severity::error : Severity::warning, std::move(error)});
    }
  };
  const IpAddresses pods = networks_of(config.cluster_cidrs());
  const IpAddresses services = networks_of(config.service_cidrs());
  const bool first = pods.front().ipv6;
  const bool duals_differ = has_family(pods, !first) != has_family(services, !services.front().ipv6);
  if (duals_differ || first != services.front().ipv6) {
    const bool both_set = !settings.cluster_cidrs.empty() && !settings.service_cidrs.empty();
    return report(duals_differ || both_set || !settings.node_ips.empty(),
                  {first_origin(settings, {"service-cidr", "cluster-cidr"}),
                   fmt::format("cluster-cidr ({}) and service-cidr ({}) differ in their IP families",
                               comma_joined(config.cluster_cidrs()), comma_joined(config.service_cidrs())),
                   "give both keys the same families, IPv4 or IPv6 or both, in the same order"});
  }
  for (const bool ipv6 : {false, true}) {
    if (!has_family(pods, ipv6) || has_family(config.host.addresses, ipv6)) continue;
    const std::string_view family = ipv6 ? "IPv6" : "IPv4";
    report(!settings.node_ips.empty(),
           {first_origin(settings, {"node-ip", "cluster-cidr"}),
            fmt::format("cluster-cidr has an {0} range, but this node has no {0} address in node-ip ({1})", family,
                        comma_joined(config.host.addresses)),
            fmt::format("add this node's {} address to node-ip, or remove that family from both ranges", family)});
  }
}

void review_ranges(const NodeConfig& config, Diagnostics& found) {
  const Settings& settings = config.settings;
  const Cidrs services = config.service_cidrs();
  for (const Cidr& pods : config.cluster_cidrs()) {
    for (const Cidr& other : services) {
      if (!pods.contains(other.network) && !other.contains(pods.network)) continue;
      warn(found, first_origin(settings, {"service-cidr", "cluster-cidr"}),
           fmt::format("the range {} of cluster-cidr overlaps {} of service-cidr, so a pod and a service can get the "
                       "same address",
                       pods.text(), other.text()),
           "choose ranges that share no address, before the cluster's first start");
    }
  }
  for (const auto& [key, ranges] : {std::pair{"cluster-cidr", config.cluster_cidrs()}, {"service-cidr", services}}) {
    for (const IpAddress& address : settings.node_ips) {
      const auto range = std::ranges::find_if(ranges, [&](const Cidr& one) { return one.contains(address); });
      if (range == ranges.end()) continue;
      warn(found, first_origin(settings, {key, "node-ip"}),
           fmt::format("this node's address {} is inside the range {} of {}", address.text(), range->text(), key),
           fmt::format("set {} to a range that no node uses, before the cluster's first start", key));
    }
  }
  for (const IpAddress& address : settings.cluster_dns) {
    // A cache on each node has a link-local address.
    const auto has_it = [&](const Cidr& range) { return range.contains(address); };
    if (!address.is_global_unicast() || std::ranges::any_of(services, has_it)) continue;
    warn(found, settings.origin("cluster-dns"),
         fmt::format("cluster-dns: {} is outside service-cidr ({}), so the DNS service cannot have that address",
                     address.text(), comma_joined(services)),
         fmt::format("use one such as {}, or remove the key", services.front().address_at(10).text()));
  }
}

}  // namespace

void review_network(const Root& root, const NodeConfig& config, Diagnostics& found) {
  review_families(root, config, found);
  if (config.is_server()) review_ranges(config, found);
  if (const auto routed = check_default_route(config); !routed && config.host.has_address) {
    found.push_back({Severity::warning, routed.error()});
  }
}

}  // namespace podstage
