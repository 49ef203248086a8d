#pragma once

#include "cli/command.h"
#include "config/host/node_config.h"

namespace podstage {

// `podstage server --cluster-reset`
[[nodiscard]] Result<ExitStatus> reset_cluster(const Invocation& invocation, const NodeConfig& config);

}  // namespace podstage
