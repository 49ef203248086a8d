#pragma once

#include "base/clock.h"
#include "config/host/node_config.h"
#include "reconcile/apply/log_once.h"

namespace podstage {

// Applies the node's objects to the cluster, trying again while any of them waits for the API, for at most `patience`.
// Logs each problem once, and the outcome unless it is `told` already.
void sync_cluster(const Root& root, const NodeConfig& config, Duration patience, LogOnce& told,
                  const std::stop_token& stop);

}  // namespace podstage
