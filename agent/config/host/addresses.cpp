#include "config/host/addresses.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>

#include <cstring>
#include <sstream>

#include "base/files.h"
#include "base/text.h"

namespace podstage {
namespace {

struct InterfaceAddress {
  std::string interface;
  IpAddress address;
};

std::vector<InterfaceAddress> interface_addresses() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) return {};
  const Handle<ifaddrs, ::freeifaddrs> owner(first);
  std::vector<InterfaceAddress> found;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || (entry->ifa_flags & IFF_UP) == 0) continue;
    IpAddress address{.ipv6 = entry->ifa_addr->sa_family == AF_INET6};
    if (address.ipv6) {
      std::memcpy(address.bytes.data(), &reinterpret_cast<sockaddr_in6*>(entry->ifa_addr)->sin6_addr, address.size());
    } else if (entry->ifa_addr->sa_family == AF_INET) {
      std::memcpy(address.bytes.data(), &reinterpret_cast<sockaddr_in*>(entry->ifa_addr)->sin_addr, address.size());
    }
    // An IPv4 address may carry a label, as in eth0:1.
    found.push_back({split(entry->ifa_name, ':').front(), address});
  }
  return found;
}

// The kernel lists the routes to one destination by rising metric.
Strings default_route_interfaces(bool ipv6) {
  Strings interfaces;
  const auto table = read_file(ipv6 ? "/proc/net/ipv6_route" : "/proc/net/route");
  for (const std::string& line : split_lines(table.value_or(""))) {
    std::istringstream words(line);
    const Strings fields{std::istream_iterator<std::string>(words), {}};
    if (fields.size() < 10) continue;
    const std::string& mask = fields[ipv6 ? 1 : 7];
    if (mask.find_first_not_of('0') == std::string::npos) interfaces.push_back(fields[ipv6 ? 9 : 0]);
  }
  return interfaces;
}

}  // namespace

IpAddresses detect_addresses() {
  auto candidates = interface_addresses();
  std::erase_if(candidates, [](const InterfaceAddress& each) { return !each.address.is_global_unicast(); });
  const auto first_on = [&](const Strings& interfaces, bool ipv6) -> IpAddresses {
    for (const std::string& interface : interfaces) {
      for (const InterfaceAddress& candidate : candidates) {
        if (candidate.interface == interface && candidate.address.ipv6 == ipv6) return {candidate.address};
      }
    }
    return {};
  };
  IpAddresses addresses = first_on(default_route_interfaces(false), false);
  std::ranges::copy(first_on(default_route_interfaces(true), true), std::back_inserter(addresses));
  if (addresses.empty() && !candidates.empty()) addresses.push_back(candidates.front().address);
  return addresses;
}

bool is_own_address(const IpAddress& address) {
  return !address.is_global_unicast() ||
         std::ranges::count(interface_addresses(), address, &InterfaceAddress::address) > 0;
}

// The kernel lists an IPv6 default route on the loopback interface that rejects everything.
bool has_default_route() {
  return !default_route_interfaces(false).empty() ||
         std::ranges::any_of(default_route_interfaces(true), [](const std::string& name) { return name != "lo"; });
}

}  // namespace podstage
