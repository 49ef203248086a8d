#pragma once

#include <stop_token>

#include "base/report.h"
#include "config/host/node_config.h"

namespace podstage {

// `podstage supervisor`: port 9345. It returns only if it cannot start.
[[nodiscard]] Result<> run_supervisor(const Root& root, const NodeConfig& config, const Reporter& reporter,
                                      const std::stop_token& stop);

}  // namespace podstage
