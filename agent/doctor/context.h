#pragma once

#include <future>

#include "images/preload/inventory.h"
#include "reconcile/health/node_health.h"
#include "reconcile/inputs/inputs.h"

namespace podstage {

// What the checks share.
struct DoctorContext {
  Inputs now;     // With the release that the node runs.
  Inputs wanted;  // With the release that the files or --release name.
  std::optional<Version> running;
  bool upgrading = false;
  bool has_started = false;  // podstage or RKE2 has run this node.
  bool under_rke2 = false;
  std::stop_token stop;  // Fires when time is nearly up.
  HealthSubject subject;
  std::shared_future<Result<Inventory>> coming_inventory;
  std::shared_future<NodeHealth> coming_health;

  [[nodiscard]] const Root& root() const { return now.root; }
  [[nodiscard]] const NodeConfig& config() const { return now.config; }
  [[nodiscard]] const Layout& layout() const { return now.config.layout(); }
  // The service that looks after the node: podstage's or RKE2's.
  [[nodiscard]] std::string unit() const;
  // Of the running release. Each thread waits through a copy of the future, as the standard asks.
  [[nodiscard]] Result<Inventory> inventory() const { return std::shared_future(coming_inventory).get(); }
  [[nodiscard]] NodeHealth health() const { return std::shared_future(coming_health).get(); }
};

// Fails only if podstage's own state cannot be read.
[[nodiscard]] Result<DoctorContext> gather_context(InputSources request, const std::stop_token& stop);

}  // namespace podstage
