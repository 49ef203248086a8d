#pragma once

#include "reconcile/state/store.h"

namespace podstage {

// Whether RKE2 has run on this data folder, and podstage has not.
[[nodiscard]] bool is_rke2s_node(const Root& root, const StoredState& stored, const NodeConfig& config);

// What depends on this node's RKE2, and stops working without it.
[[nodiscard]] Strings lost_by_takeover(const NodeConfig& config);

}  // namespace podstage
