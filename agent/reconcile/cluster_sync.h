#pragma once

#include "base/clock.h"
#include "host/node_config.h"

namespace podstage {

// Applies the node's objects to the cluster, trying again while any of them waits for the API, for at most `patience`.
// Logs the outcome, and each problem once.
void sync_cluster(const Root& root, const NodeConfig& config, Clock::duration patience, const std::stop_token& stop);

}  // namespace podstage
