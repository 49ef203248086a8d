// The objects that RKE2 makes of a HelmChart. They must be the same to the byte, or each program would run the
// other's Jobs again. No I/O.
#pragma once

#include <map>

#include "addons/ownership.h"
#include "config/host/node_config.h"

namespace podstage {

inline constexpr const char* chart_label = "helmcharts.helm.cattle.io/chart";
inline constexpr const char* config_hash_key = "helmcharts.helm.cattle.io/configHash";

// What a server adds to each Job.
struct JobSettings {
  Version release;
  std::string image;
  Json resources;
  Json tolerations;
  Environment proxies;

  [[nodiscard]] static JobSettings of(const NodeConfig& config);
};

struct ChartInputs {
  Json chart;
  Json config;                          // Its HelmChartConfig, or null.
  std::map<std::string, Json> secrets;  // Those of values_secrets() that exist.

  // The names of the Secrets whose change runs the Job again.
  [[nodiscard]] Strings values_secrets() const;
};

struct ChartJob {
  ObjectSet set;
  Json job;
  std::vector<Json> companions;  // What the Job needs.

  [[nodiscard]] static ChartJob of(const ChartInputs& inputs, const JobSettings& settings);

  // As the Job labels the release with it.
  [[nodiscard]] std::string config_hash() const;
};

[[nodiscard]] std::string job_variable(const Json& job, std::string_view name);
void set_job_variable(Json& job, const std::string& name, const std::string& value);

// Whether the Job has that condition, such as Complete.
[[nodiscard]] bool job_is(const Json& job, std::string_view condition);

}  // namespace podstage
