#pragma once

#include <array>
#include <cstdint>

#include "base/result.h"

namespace podstage {

struct IpAddress {
  bool ipv6 = false;
  std::array<std::uint8_t, 16> bytes{};  // In network order; IPv4 uses the first four.

  [[nodiscard]] static IpAddress loopback(bool ipv6);
  [[nodiscard]] static IpAddress any(bool ipv6) { return {.ipv6 = ipv6}; }

  [[nodiscard]] std::size_t size() const { return ipv6 ? 16 : 4; }
  [[nodiscard]] std::string text() const;
  // As in a URL: IPv6 in brackets.
  [[nodiscard]] std::string host() const;
  // Private ranges count; loopback, link-local, multicast and "any" do not.
  [[nodiscard]] bool is_global_unicast() const;
  auto operator<=>(const IpAddress&) const = default;
};
using IpAddresses = std::vector<IpAddress>;

struct Cidr {
  IpAddress network;  // Its host bits are zero.
  int prefix = 0;

  [[nodiscard]] std::string text() const;
  [[nodiscard]] IpAddress address_at(std::uint8_t index) const;
  [[nodiscard]] bool contains(const IpAddress& address) const;
  bool operator==(const Cidr&) const = default;
};
using Cidrs = std::vector<Cidr>;

[[nodiscard]] std::optional<IpAddress> parse_address(std::string_view text);
// Reduces the address to its network.
[[nodiscard]] std::optional<Cidr> parse_cidr(std::string_view text);

[[nodiscard]] std::string comma_joined(const IpAddresses& addresses);
[[nodiscard]] std::string comma_joined(const Cidrs& ranges);

}  // namespace podstage
