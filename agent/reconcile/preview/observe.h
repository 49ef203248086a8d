#pragma once

#include "reconcile/inputs/peers.h"
#include "reconcile/plan/plan.h"

// Read-only.
namespace podstage {

[[nodiscard]] Result<Observed> observe(const Peers& peers, const Root& root, const DesiredNode& node);

// Observes the node, and plans. `podstage plan` prints what this gives, and a pass runs it.
[[nodiscard]] Result<Plan> plan_for(const Peers& peers, const Root& root, const DesiredNode& node,
                                    const StoredState& stored, RolloutMode mode, Scope scope,
                                    const std::stop_token& stop);

// For a command that runs while there is no service: `live` if containerd or the kubelet runs as podstage's unit.
[[nodiscard]] RolloutMode mode_without_service(const Peers& peers);

}  // namespace podstage
