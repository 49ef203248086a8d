#pragma once

#include "cluster/views.h"
#include "config/host/node_config.h"

namespace podstage {

// Where a server's "tcp/host:port" leads on this node. Fails for a target that the egress mode does not allow.
// `pods` are this node's, and count only in mode `pod`.
[[nodiscard]] Result<HostPort> allowed_target(const NodeConfig& config, const Mirror<PodAddresses>& pods,
                                              std::string_view target);

}  // namespace podstage
