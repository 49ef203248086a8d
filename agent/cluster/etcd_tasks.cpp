#include "cluster/task.h"
#include "members/upkeep.h"
#include "snapshots/records.h"
#include "snapshots/save.h"
#include "snapshots/standing.h"

namespace podstage {
namespace {

SnapshotSite site_of(const Attempt& attempt) {
  return SnapshotSite::of(attempt.root, attempt.config, attempt.http, attempt.reporter, attempt.stop);
}

void take_scheduled_snapshot(const Attempt& attempt) {
  const SnapshotSite site = site_of(attempt);
  const auto saved = save_snapshot(site, *attempt.etcd.own, site.settings().name, Pruning::afterwards);
  const Result<> whole = saved ? in_context("the snapshot is saved on this node only", saved->upload)
                               : in_context("the scheduled snapshot has failed", Result<>(fail(saved.error())));
  if (!whole && !attempt.stop.stop_requested())
    attempt.reporter.warning(event::snapshot_failed, whole.error(), {.component = "etcd"});
  std::ignore = update_snapshot_records(site);  // Their own task tries again, and tells.
}

}  // namespace

Result<> keep_members(const Attempt& attempt) {
  attempt.publish();
  Clock clock;
  MemberUpkeep upkeep(attempt.root, attempt.config, attempt.etcd, clock, attempt.reporter, attempt.stop);
  for (;;) TRY(clock.pause(upkeep.look(), attempt.stop));
}

Result<> take_scheduled_snapshots(const Attempt& attempt) {
  using namespace std::chrono_literals;
  const auto& schedule = attempt.config.settings.snapshots.schedule;
  const Layout& layout = attempt.config.layout();
  if (!schedule) return {};
  attempt.publish();
  const auto recorded = read_last_run(attempt.root, layout);
  WallClock::time_point last = recorded.value_or(WallClock::now());
  // On a full disk these fail, and a snapshot to another disk must not.
  if (!recorded) std::ignore = write_last_run(attempt.root, layout, last);
  for (;;) {
    const auto now = WallClock::now();
    last = std::min(last, now);  // The clock may have been set back.
    const auto due = schedule->next_after(last);
    // A run waits for an etcd that is away, or is still joining.
    if (now < due || attempt.etcd.own->status(attempt.stop).value_or(EtcdStatus{.is_learner = true}).is_learner) {
      TRY(pause_for(now < due ? std::min<Duration>(due - now, 30s) : 2s, attempt.stop));
      continue;
    }
    take_scheduled_snapshot(attempt);
    if (attempt.stop.stop_requested()) return interrupted();
    last = WallClock::now();
    std::ignore = write_last_run(attempt.root, layout, last);
  }
}

Result<> keep_snapshot_records(const Attempt& attempt) {
  for (;;) {
    const Result<> remote = TRY(update_snapshot_records(site_of(attempt)));
    attempt.report.failed.clear();
    if (!remote) attempt.report.failed = {remote.error()};
    attempt.publish();
    TRY(pause_for(attempt.config.settings.snapshots.reconcile_interval, attempt.stop));
  }
}

}  // namespace podstage
