#pragma once

#include "images/preload/inventory.h"
#include "reconcile/desired/desired.h"

// What must hold before anything is changed. All of it is read-only.
namespace podstage {

// Refuses a skipped minor and a downgrade, unless podstage-allow-version-skew is set.
[[nodiscard]] Result<> check_version_step(const Version& from, const NodeConfig& to);
// Refuses an import that would take the free space below the kubelet's eviction threshold.
[[nodiscard]] Result<> check_disk_room(const Root& root, const NodeConfig& config, const Inventory& inventory);

// Every reason not to make this node what `node` says; none means go ahead.
[[nodiscard]] Result<std::vector<Error>> refusals(const Root& root, const StoredState& stored, const DesiredNode& node);

// Why going back from one spec to another is unsafe, such as "etcd v3.6.6 to v3.5.21"; empty if it is safe.
// etcd's version is no obstacle while the new one has not been started.
[[nodiscard]] std::optional<std::string> rollback_barrier(const NodeSpec& from, const NodeSpec& to,
                                                          bool etcd_was_reached = true);

}  // namespace podstage
