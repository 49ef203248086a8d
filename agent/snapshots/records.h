#pragma once

#include "snapshots/snapshot.h"

namespace podstage {

// Makes the cluster's ETCDSnapshotFile objects say what is in this node's folder and in S3. If S3 does not answer, the
// others are still brought up to date, and the inner result says so.
[[nodiscard]] Result<Result<>> update_snapshot_records(const SnapshotSite& site);

}  // namespace podstage
