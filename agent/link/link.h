#pragma once

#include <stop_token>

#include "base/report.h"
#include "config/host/node_config.h"

namespace podstage {

// `podstage link`: a tunnel to every server, and on a worker the two local relays. It returns only if it cannot start.
[[nodiscard]] Result<> run_link(const Root& root, const NodeConfig& config, const Reporter& reporter,
                                const std::stop_token& stop);

}  // namespace podstage
