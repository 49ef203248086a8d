#pragma once

#include <nlohmann/json_fwd.hpp>

#include "config/host/node_config.h"

// What RKE2 notes on a Node, for other servers and for tools.
namespace podstage {

namespace annotation {
inline constexpr const char* arguments = "rke2.io/node-args";
inline constexpr const char* etcd_name = "etcd.rke2.cattle.io/node-name";
inline constexpr const char* etcd_address = "etcd.rke2.cattle.io/node-address";
inline constexpr const char* etcd_remove = "etcd.rke2.cattle.io/remove";
inline constexpr const char* etcd_removed = "etcd.rke2.cattle.io/removed-node-name";
}  // namespace annotation

// Empty if the object lacks it.
[[nodiscard]] std::string annotation_of(const nlohmann::json& object, const char* name);
// For a merge patch, in which null removes a key.
[[nodiscard]] Result<nlohmann::json> node_annotations(const Root& root, const NodeConfig& config);

}  // namespace podstage
