#include "cli/command.h"
#include "cli/load.h"
#include "cluster/deploy.h"
#include "helm/standing.h"
#include "log/log.h"
#include "node/pki/api_access.h"

namespace podstage {
namespace {

Result<ExitStatus> list_charts(const Invocation& invocation) {
  const Inputs inputs = TRY(load_inputs_unchecked(invocation));
  const Generation* generation = inputs.stored.newest();
  const NodeConfig config = generation != nullptr ? generation->spec.config() : inputs.config;
  if (!config.is_server()) return fail("a worker cannot see the charts", "run this command on a server");
  const auto http = make_persistent_http();
  ChartSurvey survey =
      TRY(survey_charts(supervisor_api_client(*http, inputs.root, config), Detail::full, invocation.stop));
  std::ranges::move(deploy_problems(inputs.root), std::back_inserter(survey.findings));
  Json list = Json::array();
  std::vector<Strings> table{{"NAMESPACE", "CHART", "VERSION", "REVISION", "STATUS", "JOB", "DETAIL"}};
  for (const auto& [space, name, version, revision, status, job] : survey.charts) {
    list.push_back(
        {{"namespace", space},
         {"name", name},
         {"version", version},
         {"revision", revision},
         {"status", status},
         {"job", {{"name", job.name}, {"state", job.state}, {"reason", job.reason}, {"explanation", job.explanation}}},
         {"last_error", job.last_error}});
    table.push_back({space, name, version, fmt::to_string(revision), status.empty() ? "not installed" : status,
                     job.state, job.last_error + job.explanation});
  }
  if (invocation.has(json_option)) {
    fmt::print("{}", pretty_json({{"charts", list}, {"findings", survey.findings}}));
  } else {
    fmt::print("{}", format_table(table));
    for (const Error& finding : survey.findings) logger().warning(event::none, finding);
  }
  return ExitStatus::fine;
}

}  // namespace

Commands chart_commands() {
  return {{.name = "charts list",
           .summary = "Show each chart with its revision, its job and its last error",
           .example = "--json",
           .options = {json_option},
           .run = list_charts}};
}

}  // namespace podstage
