#include "join/peer_port.h"

#include <netdb.h>
#include <sys/socket.h>

#include "base/handle.h"
#include "base/net/http.h"

namespace podstage {
namespace {

using Place = Handle<addrinfo, ::freeaddrinfo>;

// Null unless the host is an address.
Place place_of(const std::string& host, std::uint16_t port) {
  const addrinfo wanted{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV};
  addrinfo* found = nullptr;
  return Place(::getaddrinfo(host.c_str(), fmt::to_string(port).c_str(), &wanted, &found) == 0 ? found : nullptr);
}

struct SocketName {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  std::string host() {
    std::array<char, NI_MAXHOST> text{};
    ::getnameinfo(get(), size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
    return text.data();
  }
};

}  // namespace

bool is_peer_port_open(const std::string& url, const std::stop_token& stop) {
  HttpStage stage = HttpStage::name;
  std::ignore =
      http_request({.url = url, .tls = {.verify = false}, .stage = &stage, .timeout = std::chrono::seconds(3)}, stop);
  return stage > HttpStage::tcp;
}

std::optional<IpAddress> source_address_for(const HostPort& peer) {
  const Place place = place_of(peer.host, peer.port);
  if (!place) return std::nullopt;
  const Fd socket{::socket(place->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  SocketName own;
  if (::connect(socket.get(), place->ai_addr, place->ai_addrlen) != 0 ||
      ::getsockname(socket.get(), own.get(), &own.size) != 0)
    return std::nullopt;
  return parse_address(own.host());
}

Result<Strings> callers_on(const SocketAddress& address, const std::stop_token& stop) {
  const Place place = place_of(address.address.text(), address.port);
  if (!place) return fail("cannot listen on " + address.text());
  const Fd socket{::socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  const int yes = 1;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  if (::bind(socket.get(), place->ai_addr, place->ai_addrlen) != 0 || ::listen(socket.get(), SOMAXCONN) != 0)
    return os_failure(errno, "listen on " + address.text());
  TRY(pause_for(std::chrono::seconds(2), stop));

  Strings callers;
  for (int count = 0; count < SOMAXCONN; ++count) {
    SocketName caller;
    if (!Fd{::accept4(socket.get(), caller.get(), &caller.size, SOCK_CLOEXEC)}) break;
    add_once(callers, caller.host());
  }
  return callers;
}

}  // namespace podstage
