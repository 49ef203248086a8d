#pragma once

#include "reconcile/health/node_health.h"
#include "reconcile/inputs/inputs.h"

namespace podstage {

// The node in Prometheus's text format. A figure that cannot be found out is left out. Read-only.
[[nodiscard]] std::string metrics_text(const Peers& peers, const InputSources& sources, const Inputs& inputs,
                                       const NodeHealth& health, const std::stop_token& stop);

}  // namespace podstage
