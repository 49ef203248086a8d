#pragma once

#include "config/host/node_config.h"

// The reply to /v1-rke2/config, in which a server tells the cluster's settings.
namespace podstage {

[[nodiscard]] std::string encode_cluster_config(const NodeConfig& server);
// Fails, with both values, if a setting that all servers must share differs from that in the reply of `other`.
[[nodiscard]] Result<> compare_cluster_config(const NodeConfig& server, std::string_view text,
                                              const std::string& other);

// As keys and values, for ConfigSources::cluster.
[[nodiscard]] Result<KeyValues> decode_cluster_config(std::string_view text);

}  // namespace podstage
