#pragma once

#include <set>

#include "addons/objects.h"
#include "base/report.h"
#include "helm/job.h"
#include "helm/releases.h"

namespace podstage {

// Whether this controller is to install it.
[[nodiscard]] bool is_managed(const Json& chart);

// Takes one HelmChart one step nearer to being installed, or uninstalled. It never waits. For one thread.
class ChartReconciler {
 public:
  ChartReconciler(const KubeClient& client, JobSettings settings, const Reporter& reporter, std::stop_token stop)
      : client_(client), settings_(std::move(settings)), reporter_(reporter), stop_(std::move(stop)) {}

  struct Outcome {
    Strings secrets;            // In its namespace. A change of one concerns the chart.
    bool is_under_way = false;  // Its Job has not ended.
  };

  // `key` is "namespace/name".
  [[nodiscard]] Result<Outcome> reconcile(const std::string& key);

 private:
  // These return whether the Job is under way.
  [[nodiscard]] Result<bool> install(const ChartInputs& inputs);
  [[nodiscard]] Result<bool> uninstall(const ChartInputs& inputs);
  [[nodiscard]] Result<bool> follow(const Json& chart, const Json& job);

  [[nodiscard]] Result<> claim(const Json& chart);
  [[nodiscard]] Result<> let_go(const Json& chart);
  [[nodiscard]] Result<> start(const Json& chart, ChartJob wanted, const std::vector<Revision>& revisions);
  [[nodiscard]] Result<> set_status(const Json& chart, const Json& job, const std::string& failure);
  [[nodiscard]] bool needs_another_run(const ChartJob& wanted, const std::vector<Revision>& revisions);

  const KubeClient& client_;
  JobSettings settings_;
  const Reporter& reporter_;
  std::stop_token stop_;
  Objects objects_{client_, stop_};
  std::set<std::string> running_;   // The charts whose Job was seen before its end.
  std::set<std::string> repeated_;  // The hashes whose Job was run again, although it was complete.
};

}  // namespace podstage
