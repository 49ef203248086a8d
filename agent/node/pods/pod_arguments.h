#pragma once

#include "config/host/node_config.h"

namespace podstage {

// In RKE2's order: a prefix that takes no part in the merge, then the defaults merged with the user's list.
[[nodiscard]] Arguments pod_arguments(const NodeConfig& config, Component component);

}  // namespace podstage
