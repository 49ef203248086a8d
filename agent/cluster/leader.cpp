#include <thread>

#include "cluster/lease.h"
#include "cluster/task.h"
#include "helm/controller.h"

namespace podstage {
namespace {

// Each begins anew when the API is back. A controller that has nothing to do here ends at once.
std::jthread start_controller(const Attempt& leader, Result<> (*run)(const Attempt&)) {
  return std::jthread([attempt = leader, run](const std::stop_token& stop) mutable {
    attempt.stop = stop;
    for (Stopwatch failing;;) {
      const Stopwatch ran;
      const Result<> ended = catching([&] { return run(attempt); });
      if (ran.elapsed() > std::chrono::seconds(30)) failing = {};
      if (ended || !pause_for(std::min<Duration>(pause_after(failing.elapsed()), LeaderLease::interval), stop)) return;
      if (failing.elapsed() > std::chrono::minutes(1) && !ended.error().transient())
        attempt.reporter.notice({Notice::Level::warning, event::waiting, ended.error(), {}, Notice::Repeat::once});
    }
  });
}

Result<> control_charts(const Attempt& attempt) {
  return run_helm_controller(attempt.client, JobSettings::of(attempt.config), attempt.reporter, attempt.stop);
}

}  // namespace

Result<> lead_controllers(const Attempt& attempt) {
  attempt.publish();
  Clock clock;
  // RKE2 goes by the same name, so neither waits when this server changes hands.
  LeaderLease lease(attempt.client, "rke2", kernel_host_name(), clock);
  std::vector<std::jthread> controllers;
  do {
    if (!lease.contend(attempt.stop)) {
      controllers.clear();
    } else if (controllers.empty()) {
      attempt.reporter.debug("this server holds the lease rke2, and so runs the Helm controller");
      for (const auto run : {control_charts, keep_host_network_policies})
        controllers.push_back(start_controller(attempt, run));
    }
  } while (pause_for(LeaderLease::interval, attempt.stop));
  controllers.clear();
  if (attempt.service_stop.stop_requested()) lease.release();
  return interrupted();
}

}  // namespace podstage
