#pragma once

#include "reconcile/health/condition.h"
#include "reconcile/state/store.h"

// What the programs need from the machine itself. Nothing here asks a program.

namespace podstage {

// "address", "certificates", "disk", and where etcd runs "etcd-disk".
[[nodiscard]] Conditions host_conditions(const Root& root, const NodeConfig& config, const StoredState& stored,
                                         WallClock::time_point now);

// The first of them that is unhealthy, which explains a failure better than any setting does.
[[nodiscard]] std::optional<Error> host_fault(const Root& root, const NodeConfig& config, WallClock::time_point now);

}  // namespace podstage
