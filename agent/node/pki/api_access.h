#pragma once

#include "config/host/node_config.h"
#include "peers/kubernetes/client.h"

namespace podstage {

// This node's way to the API, as the user of one certificate. `stem` is a node path without ".crt" or ".key".
[[nodiscard]] KubeClient api_client(Http& http, const Root& root, const NodeConfig& config, const fs::path& stem);

}  // namespace podstage
