#pragma once

#include "base/report.h"
#include "reconcile/inputs/inputs.h"
#include "reconcile/inputs/peers.h"
#include "reconcile/plan/plan.h"
#include "service/states.h"

namespace podstage {

struct ServiceOptions {
  bool supervised = false;  // Under a service manager, a start that fails waits for better input.
  Duration first_retry = std::chrono::seconds(2);
  // With two probes that run out of time, a failure is told within 45 seconds.
  Duration health_interval = std::chrono::seconds(15);
  // These are called on the loop's thread.
  Reporter output;
  std::function<void()> on_ready = [] {};
  std::function<void(const Transition&)> on_transition = [](const Transition&) {};
  std::function<void(const Settings&)> on_settings = [](const Settings&) {};  // Whenever the files have been read.
};

// `podstage server` and `podstage agent`: brings the node up and keeps it so, until `stop` fires or it gives up.
// Returns the state that it ended in.
[[nodiscard]] Result<ServiceState> run_service(const InputSources& sources, const Peers& peers, ServiceOptions options,
                                               const std::stop_token& stop);

// How the running service would roll a change out; empty if none runs.
[[nodiscard]] std::optional<RolloutMode> mode_of_service(const Root& root);

}  // namespace podstage
