#pragma once

#include <functional>

#include "snapshots/snapshot.h"

// Both make this server the only member of etcd. Wherever one fails or dies, the data from before is still whole.
namespace podstage {

// Called only when all is checked. No pod and no other podstage may run afterwards.
using StopNode = std::function<Result<>()>;

struct Recovery {
  fs::path kept;          // The folder with what was replaced; empty if there was nothing.
  Strings other_servers;  // They have to join again.
};

// `source` is a file, a name in the snapshots' folder or in S3, or a location as in an ETCDSnapshotFile.
[[nodiscard]] Result<Recovery> restore_snapshot(const SnapshotSite& site, const std::string& source,
                                                const StopNode& stop_node);

// Keeps the data, and drops the other members.
[[nodiscard]] Result<Recovery> reset_members(const Root& root, const NodeConfig& config, const StopNode& stop_node);

}  // namespace podstage
