#include "reconcile/apply/cluster_sync.h"

#include "cluster/objects.h"

namespace podstage {

void sync_cluster(const Root& root, const NodeConfig& config, Duration patience, LogOnce& told,
                  const std::stop_token& stop) {
  constexpr std::chrono::seconds normal_wait{60};
  LogOnce complaints;
  const auto say_once = [&](event::Id id, const std::vector<Error>& problems) {
    for (const Error& problem : problems) complaints.warn(id, problem);
  };
  ClusterReport report;
  for (const Stopwatch waited;;) {
    report = apply_cluster_objects(root, config, stop, std::move(report));
    if (stop.stop_requested()) return;
    say_once(event::cluster_object_failed, report.failed);
    if (waited.elapsed() > std::min<Duration>(normal_wait, patience)) say_once(event::waiting, report.waiting);
    if (report.waiting.empty() || waited.elapsed() > patience) {
      std::string message = fmt::format("applied {} to the cluster", counted(report.applied.size(), "object"));
      if (!report.helm_charts.empty()) {
        message += fmt::format("; waiting for a Helm controller: {}", counted(report.helm_charts.size(), "HelmChart"));
      }
      told.note(event::cluster_objects_applied, {.problem = message});
      return;
    }
    const auto pause =
        std::clamp<Duration>(waited.elapsed() / 30, std::chrono::milliseconds(250), std::chrono::minutes(1));
    if (!pause_for(pause, stop)) return;
  }
}

}  // namespace podstage
