#include "cluster/deploy.h"
#include "doctor/checks.h"
#include "helm/standing.h"
#include "node/pki/api_access.h"

namespace podstage {

Result<CheckResult> examine_charts(const DoctorContext& context) {
  const NodeConfig& config = context.subject.config;
  if (!config.is_server()) return skipped("only a server installs charts");
  CheckResult result{.summary = "nothing is missing for Helm's jobs"};
  if (context.now.release_source != "unknown") {
    const Inventory inventory = read_further(context, context.config(), TRY(context.inventory()));
    if (inventory.lacks_job_image) result.warn(*inventory.lacks_job_image);
  }
  if (!context.has_started || !context.root().is_host()) return result;
  if (!context.under_rke2) {
    for (const Error& problem : deploy_problems(context.root())) result.warn(problem);
  }
  OneShotHttp http;
  const NodeHealth health = context.health();
  const Condition* api = health.find("api");
  const auto survey =
      api != nullptr && !api->healthy()
          ? fail("the charts cannot be seen without the Kubernetes API")
          : survey_charts(supervisor_api_client(http, context.root(), config), Detail::full, context.stop);
  if (!survey) {
    result.findings.push_back(
        {Verdict::unknown, {.problem = survey.error().problem, .remedy = "correct the other problems first"}});
    return result;
  }
  for (const Error& finding : survey->findings) result.warn(finding);
  std::vector<Strings> rows;
  for (const ChartStanding& chart : survey->charts)
    rows.push_back(
        {chart.name, fmt::format("revision {}", chart.revision), "job: " + chart.job.state, chart.job.explanation});
  result.facts = split_lines(format_table(rows));
  result.summary = fmt::format("server/manifests is applied, and the cluster has {}", counted(rows.size(), "chart"));
  return result;
}

}  // namespace podstage
