#pragma once

#include "reconcile/health/condition.h"

namespace podstage {

// "api" and "node": the kubelet's way to the API, and this node's Node as the API has it.
[[nodiscard]] Conditions cluster_conditions(const Peers& peers, const Root& root, const NodeConfig& config,
                                            const std::stop_token& stop);

}  // namespace podstage
