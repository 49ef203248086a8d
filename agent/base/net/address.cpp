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

}  // namespace podstage
