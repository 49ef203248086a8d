#pragma once

#include "base/net/address.h"

namespace podstage {

// As RKE2 picks them: the default route's interface gives an IPv4 address, then an IPv6 one. Without a default route,
// the first interface that has an address stands in. Empty if none has.
[[nodiscard]] IpAddresses detect_addresses();

// Whether an interface of this host has it.
[[nodiscard]] bool is_own_address(const IpAddress& address);
[[nodiscard]] bool has_default_route();

}  // namespace podstage
