#pragma once

#include <set>

#include "config/host/node_config.h"

// The API servers that a worker has last heard of, in RKE2's own two files: either program reads the other's.
namespace podstage {

// Empty if they were saved under another `server`.
[[nodiscard]] std::set<HostPort> read_known_servers(const Root& root, const NodeConfig& worker);
[[nodiscard]] Result<> write_known_servers(const Root& root, const NodeConfig& worker,
                                           const std::set<HostPort>& servers);
// Of a JSON list such as ["10.0.0.1:6443"]. What is no such address is left out.
[[nodiscard]] std::set<HostPort> servers_in(const nlohmann::json& list);

}  // namespace podstage
