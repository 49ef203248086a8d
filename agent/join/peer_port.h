#pragma once

#include "base/clock.h"
#include "base/net/address.h"

// etcd's port for its members, as a server sees it that has no etcd yet.
namespace podstage {

// Whether anything accepts a connection at that peer URL.
[[nodiscard]] bool is_peer_port_open(const std::string& url, const std::stop_token& stop);

// The address that this host's routes give a connection to there. Nothing is sent.
[[nodiscard]] std::optional<IpAddress> source_address_for(const HostPort& peer);

// Listens there for a moment, and returns who calls. Members call an absent one ten times a second.
[[nodiscard]] Result<Strings> callers_on(const SocketAddress& address, const std::stop_token& stop);

}  // namespace podstage
