#pragma once

#include <optional>

#include "snapshots/snapshot.h"

// What the node remembers of its snapshots between two attempts, in <data-dir>/podstage/.
namespace podstage {

struct FailedSnapshot {
  std::string name;
  WallClock::time_point time;
  bool is_upload = false;  // Then the node's own copy is good.
  Error error;
};

// Of the last attempt, if that has failed.
[[nodiscard]] std::optional<FailedSnapshot> read_failure(const Root& root, const Layout& layout);
[[nodiscard]] Result<> write_failure(const Root& root, const Layout& layout,
                                     const std::optional<FailedSnapshot>& failure);

// When the schedule last ran, or began. So a run that a stopped node has missed is made up for.
[[nodiscard]] std::optional<WallClock::time_point> read_last_run(const Root& root, const Layout& layout);
[[nodiscard]] Result<> write_last_run(const Root& root, const Layout& layout, WallClock::time_point time);

// For `status`, `doctor` and the metrics. Read-only.
struct SnapshotStanding {
  std::optional<Snapshot> last_good;
  std::optional<Error> failure;
  std::optional<Error> overdue;
  std::string summary;  // "etcd-snapshot-a-1767225600, 3 hours old"

  [[nodiscard]] static SnapshotStanding of(const Root& root, const NodeConfig& config, WallClock::time_point now);
};

}  // namespace podstage
