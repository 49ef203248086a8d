#pragma once

#include "config/host/node_config.h"

// The operator's files of kubelet settings, as they are now. Read-only.
namespace podstage {

// A flag beats the files, and a later file an earlier one.
[[nodiscard]] KubeletLimits kubelet_limits(const Root& root, const NodeConfig& config);
// What the kubelet would exit on, or ignore.
void review_kubelet_files(const Root& root, const NodeConfig& config, Diagnostics& found);

}  // namespace podstage
