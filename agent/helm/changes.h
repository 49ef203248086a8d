#pragma once

#include "addons/bundled.h"
#include "peers/kubernetes/client.h"

namespace podstage {

struct ChartChange {
  std::string name;
  std::string action;  // install, upgrade or uninstall.
  std::string detail;
};

struct ChartPlan {
  std::vector<ChartChange> changes;
  std::vector<Error> notes;  // What is held back, or cannot be known yet.
};

// What these settings would do to the bundled charts, and by `disable` to the operator's. It compares with the
// cluster or, if that does not answer, with the staged files. Read-only.
[[nodiscard]] ChartPlan plan_charts(const Root& root, const NodeConfig& config, const KubeClient& client,
                                    const std::stop_token& stop);

}  // namespace podstage
