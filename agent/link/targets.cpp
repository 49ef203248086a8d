#include "link/targets.h"

namespace podstage {

Result<HostPort> allowed_target(const NodeConfig& config, const Mirror<PodAddresses>& pods, std::string_view target) {
  constexpr std::string_view protocol = "tcp/";
  const auto asked = target.starts_with(protocol) ? parse_socket_address(target.substr(protocol.size())) : std::nullopt;
  if (!asked) return fail(ErrorKind::refused, "the target is not a TCP address");
  const IpAddress& address = asked->address;
  const std::uint16_t port = asked->port;

  if (address == IpAddress::loopback(address.ipv6) && port == config.kubelet_limits.port) {
    return HostPort{config.settings.bind_address.value_or(address).text(), port};
  }
  const EgressMode mode = config.settings.egress_mode;
  const bool is_own = has_item(config.certified_addresses(), address.text());
  const auto is_in_range = [&](const Cidr& range) { return range.contains(address); };
  const auto is_its = [&](const PodAddresses& pod) {
    return has_item(pod.addresses, address) || (is_own && has_item(pod.host_ports, port));
  };
  if ((address == IpAddress::loopback(address.ipv6) && port == stream_port) ||
      (mode == EgressMode::cluster && (is_own || std::ranges::any_of(config.cluster_cidrs(), is_in_range))) ||
      (mode == EgressMode::pod && !pods.all(is_its).empty())) {
    return HostPort{address.text(), port};
  }
  return fail(ErrorKind::refused,
              fmt::format("egress-selector-mode {} does not allow {}", name_of(mode), asked->text()));
}

}  // namespace podstage
