#pragma once

#include "base/handle.h"
#include "peers/etcd/client.h"
#include "snapshots/snapshot.h"

// What changes the snapshots, in the folder and in S3 alike.
namespace podstage {

enum class Pruning { none, afterwards };

struct SavedSnapshot {
  Snapshot file;
  Result<> upload;  // Fine also without S3.
};

// From the running etcd, or else from its database. Nothing is pruned unless every copy is saved.
[[nodiscard]] Result<SavedSnapshot> save_snapshot(const SnapshotSite& site, EtcdClient& etcd, const std::string& prefix,
                                                  Pruning pruning);

// Both return what they have removed.
[[nodiscard]] Result<Snapshots> prune_snapshots(const SnapshotSite& site, const std::string& prefix);
// It removes nothing unless each name exists.
[[nodiscard]] Result<Snapshots> delete_snapshots(const SnapshotSite& site, const Strings& names);

// etcd's database, which etcd cannot open while the result is. Empty if an etcd has it open.
[[nodiscard]] Result<Fd> hold_database(const Root& root, const Layout& layout);

}  // namespace podstage
