#include "base/net/address.h"

#include <arpa/inet.h>

#include <algorithm>

#include "base/text.h"

namespace podstage {
namespace {

IpAddress masked(IpAddress address, int prefix) {
  for (std::uint8_t& byte : address.bytes) {
    byte &= static_cast<std::uint8_t>(0xff00 >> std::clamp(prefix, 0, 8));
    prefix -= 8;
  }
  return address;
}

std::string join_texts(const auto& values) {
  Strings texts;
  for (const auto& value : values) texts.push_back(value.text());
  return join(texts, ",");
}

}  // namespace

IpAddress IpAddress::loopback(bool ipv6) { return *parse_address(ipv6 ? "::1" : "127.0.0.1"); }

std::string IpAddress::text() const {
  std::array<char, INET6_ADDRSTRLEN> buffer{};
  return ::inet_ntop(ipv6 ? AF_INET6 : AF_INET, bytes.data(), buffer.data(), buffer.size());
}

std::string IpAddress::host() const { return ipv6 ? fmt::format("[{}]", text()) : text(); }

bool IpAddress::is_global_unicast() const {
  constexpr std::array special{"0.0.0.0/32",         "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4",
                               "255.255.255.255/32", "::/127",      "fe80::/10",      "ff00::/8"};
  return std::ranges::none_of(special, [&](const char* range) { return parse_cidr(range)->contains(*this); });
}

std::string Cidr::text() const { return fmt::format("{}/{}", network.text(), prefix); }

IpAddress Cidr::address_at(std::uint8_t index) const {
  IpAddress address = network;
  address.bytes[address.size() - 1] += index;
  return address;
}

bool Cidr::contains(const IpAddress& address) const { return masked(address, prefix) == network; }

std::optional<IpAddress> parse_address(std::string_view text) {
  IpAddress address{.ipv6 = contains(text, ":")};
  if (text.find('\0') != std::string_view::npos ||
      ::inet_pton(address.ipv6 ? AF_INET6 : AF_INET, std::string(text).c_str(), address.bytes.data()) != 1) {
    return std::nullopt;
  }
  return address;
}

std::optional<Cidr> parse_cidr(std::string_view text) {
  const auto parts = cut(text, '/');
  if (!parts) return std::nullopt;
  const auto address = parse_address(parts->first);
  const auto prefix = parse_integer<std::uint8_t>(parts->second);
  if (!address || !prefix || *prefix > address->size() * 8) return std::nullopt;
  return Cidr{masked(*address, *prefix), *prefix};
}

std::string comma_joined(const IpAddresses& addresses) { return join_texts(addresses); }
std::string comma_joined(const Cidrs& ranges) { return join_texts(ranges); }

std::string HostPort::text() const {
  return contains(host, ":") ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

std::optional<HostPort> parse_host_port(std::string_view text) {
  constexpr std::size_t longest_name = 253;
  const auto parts = cut(text, ':');
  if (!parts || parts->first.empty()) return std::nullopt;
  if (const auto numeric = parse_socket_address(text)) return HostPort{numeric->address.text(), numeric->port};
  const std::string name = to_lower(parts->first);
  const auto port = parse_integer<std::uint16_t>(parts->second);
  const bool is_plain = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") == std::string::npos;
  return port && is_plain && name.size() <= longest_name ? std::optional{HostPort{name, *port}} : std::nullopt;
}

std::optional<SocketAddress> parse_socket_address(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const std::string_view host = text.substr(0, colon);
  const bool in_brackets = host.starts_with('[') && host.ends_with(']');
  const auto address =
      host.empty() ? IpAddress::any(/*ipv6=*/true) : parse_address(in_brackets ? host.substr(1, colon - 2) : host);
  const auto port = parse_integer<std::uint16_t>(text.substr(colon + 1));
  if (!address || !port || (!host.empty() && address->ipv6 != in_brackets)) return std::nullopt;
  return SocketAddress{*address, *port};
}

}  // namespace podstage
