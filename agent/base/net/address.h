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

struct SocketAddress {
  IpAddress address;
  std::uint16_t port = 0;

  [[nodiscard]] std::string text() const { return fmt::format("{}:{}", address.host(), port); }
  bool operator==(const SocketAddress&) const = default;
};

// A name or an address, without brackets, and a port.
struct HostPort {
  std::string host;
  std::uint16_t port = 0;

  [[nodiscard]] std::string text() const;
  auto operator<=>(const HostPort&) const = default;
};

// "example.org:443", "192.0.2.1:443" or "[::1]:443".
[[nodiscard]] std::optional<HostPort> parse_host_port(std::string_view text);
// "127.0.0.1:9346" or "[::1]:9346". Without an address, ":9346" is every address of both families.
[[nodiscard]] std::optional<SocketAddress> parse_socket_address(std::string_view text);
[[nodiscard]] std::optional<IpAddress> parse_address(std::string_view text);
// Reduces the address to its network.
[[nodiscard]] std::optional<Cidr> parse_cidr(std::string_view text);

[[nodiscard]] std::string comma_joined(const IpAddresses& addresses);
[[nodiscard]] std::string comma_joined(const Cidrs& ranges);

}  // namespace podstage
