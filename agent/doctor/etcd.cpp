#include "doctor/checks.h"
#include "members/space.h"
#include "snapshots/standing.h"

namespace podstage {

Result<CheckResult> examine_etcd(const DoctorContext& context) {
  if (!context.subject.config.runs(Component::etcd)) return skipped("this node does not run etcd");
  const bool runs = context.has_started && context.root().is_host();
  CheckResult result{.summary =
                         runs ? "its data is there, its disk has room, and it has no alarm" : "its disk has room"};
  for (const char* name : {"etcd-disk", "etcd-member"}) add_condition(context, name, result);
  if (runs) add_condition(context, "etcd-alarms", result);
  if (const auto space = DatabaseSpace::on_disk(context.root(), context.subject.config); space.is_tight())
    result.warn(space.warning());
  return result;
}

Result<CheckResult> examine_snapshots(const DoctorContext& context) {
  if (!context.subject.config.runs(Component::etcd)) return skipped("this node does not run etcd");
  const auto standing = SnapshotStanding::of(context.root(), context.subject.config, WallClock::now());
  CheckResult result{.summary = "the last good snapshot: " + standing.summary};
  for (const auto& warning : {standing.failure, standing.overdue}) {
    if (warning) result.warn(*warning, {result.summary});
  }
  return result;
}

}  // namespace podstage
