#pragma once

#include "addons/bundled.h"
#include "peers/kubernetes/client.h"

namespace podstage {

// What the cluster has, as far as the bundled charts depend on it.
struct ChartFacts {
  Charts charts;                           // Those in kube-system.
  std::map<std::string, Version> servers;  // The others, by name. The revision is 0 if their kubelet tells none.
  bool predates_charts = false;            // It has run for a while without any Helm controller.

  [[nodiscard]] static Result<ChartFacts> read(const KubeClient& client, const NodeConfig& config,
                                               const std::stop_token& stop);
};

// Why the bundled chart of that name stays as the cluster has it, for now. `wanted` is null if it is to go.
[[nodiscard]] std::optional<Error> hold_on_chart(const std::string& name, const Json& wanted, const ChartChoice& choice,
                                                 const NodeConfig& config, const ChartFacts& facts);

}  // namespace podstage
