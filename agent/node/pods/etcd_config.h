#pragma once

#include <nlohmann/json_fwd.hpp>

#include "node/pods/pods.h"

namespace podstage {

inline constexpr std::string_view etcd_initial_annotation = "etcd.k3s.io/initial";

[[nodiscard]] std::string etcd_member_name(const NodeConfig& config, const PodFacts& facts);
// The three initial-* values. Once etcd has data they are history, so they are read back and not computed.
[[nodiscard]] nlohmann::json etcd_initial_values(const NodeConfig& config, const PodFacts& facts);
// With etcd-arg applied.
[[nodiscard]] nlohmann::json etcd_config(const NodeConfig& config, const PodFacts& facts);

}  // namespace podstage
