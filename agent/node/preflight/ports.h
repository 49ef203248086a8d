#pragma once

#include "node/preflight/preflight.h"

namespace podstage {

// An error for each of these TCP ports on which the host has a listener that is not this node's.
// Only with `node_has_run` can podstage's units and pods be such listeners.
[[nodiscard]] Result<std::vector<Error>> ports_held_by_strangers(const std::vector<PortUse>& ports, bool node_has_run);

}  // namespace podstage
