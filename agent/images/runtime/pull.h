#pragma once

#include <stop_token>

#include "base/report.h"
#include "images/registry/registries.h"

namespace podstage {

struct NodeConfig;

// For when no archive holds the node's runtime: pulls it, writes runtime-image.txt and unpacks it.
// Gives up within 45 s unless bytes are arriving; the next call resumes the download.
[[nodiscard]] Result<> pull_runtime(const Root& root, const NodeConfig& config, const Registries& registries,
                                    const Reporter& reporter, const std::stop_token& stop);

}  // namespace podstage
