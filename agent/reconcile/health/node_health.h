#pragma once

#include "reconcile/health/condition.h"
#include "reconcile/health/links.h"
#include "reconcile/state/store.h"

// The one notion of health, for `status`, `doctor`, the service and the metrics. Read-only.

namespace podstage {

// What is meant to run.
struct HealthSubject {
  NodeConfig config;
  StaticPods pods;
  StoredState stored;  // Without a generation, RKE2 runs the daemons, or nothing does.
};

// The newest generation; without one, what the operator's files say.
[[nodiscard]] HealthSubject subject_of(const StoredState& stored, const NodeConfig& files);

struct NodeHealth {
  Conditions conditions;
  Links links;

  // The worst of them.
  [[nodiscard]] Condition::State state() const;
  // Null if the node has none of that name.
  [[nodiscard]] const Condition* find(std::string_view name) const;
  // "healthy", or "unhealthy: etcd, kube-apiserver".
  [[nodiscard]] std::string summary() const;
};

// Asks everything side by side. What has not answered when `stop` fires is unknown.
[[nodiscard]] NodeHealth check_health(const Peers& peers, const Root& root, const HealthSubject& subject,
                                      const std::stop_token& stop = {});

// What that instance of a daemon or a pod wrote last, without secrets.
[[nodiscard]] Strings last_lines_of(const Peers& peers, const Root& root, const HealthSubject& subject,
                                    const Condition& condition);

// Where to look when nothing else explains that a pod fails.
[[nodiscard]] std::string pod_remedy(const std::string& pod);

}  // namespace podstage
