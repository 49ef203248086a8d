// How the charts are doing, for `charts list`, `doctor`, the metrics and the journal. Read-only.
#pragma once

#include "base/json.h"
#include "peers/kubernetes/client.h"

namespace podstage {

// In brief, no chart's content and no log is read.
enum class Detail { brief, full };

struct JobStanding {
  std::string name;
  std::string state = "none";  // Or pending, running, failing, failed, complete.
  std::string reason;          // Kubernetes' word for why it is pending, such as Unschedulable.
  std::string explanation;
  std::string last_error;
  WallClock::time_point made;

  [[nodiscard]] static Result<JobStanding> of(const KubeClient& client, const Json& job, Detail detail,
                                              const std::stop_token& stop);

  // Empty while all is well, or may yet be: a new cluster's Jobs wait for each other.
  [[nodiscard]] std::optional<Error> problem(const std::string& chart, WallClock::time_point now) const;
};

struct ChartStanding {
  std::string space;
  std::string name;
  std::string version;
  int revision = 0;
  std::string status;  // Helm's, of that revision.
  JobStanding job;
};

struct ChartSurvey {
  std::vector<ChartStanding> charts;
  std::vector<Error> findings;  // Of the Jobs and, in full, of the HelmChartConfigs.
};

[[nodiscard]] Result<ChartSurvey> survey_charts(const KubeClient& client, Detail detail, const std::stop_token& stop);

// What makes a HelmChartConfig do less than it says. `chart` is null if there is none of its name.
[[nodiscard]] std::vector<Error> review_chart_config(const Json& config, const Json& chart);

}  // namespace podstage
