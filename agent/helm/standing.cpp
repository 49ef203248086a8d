#include "helm/standing.h"

#include "addons/bundled.h"
#include "addons/objects.h"
#include "addons/package.h"
#include "base/secrets.h"
#include "base/yaml/yaml.h"
#include "helm/job.h"
#include "helm/reconciler.h"
#include "helm/releases.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

// Helm's own line, if there is one. The others may show the chart's values.
std::string error_in_log(const KubeClient& client, const Json& pod, const std::stop_token& stop) {
  const Json status = value_at(pod, "/status/containerStatuses/0");
  const bool has_ended = status["state"].contains("terminated");
  const auto log =
      client.send({.path = fmt::format("/api/v1/namespaces/{}/pods/{}/log?tailLines=50&limitBytes=65536&previous={}",
                                       text_at(pod, "/metadata/namespace"), text_at(pod, "/metadata/name"), !has_ended),
                   .timeout = std::chrono::seconds(3)},
                  stop);
  std::string error =
      fmt::format("Helm has ended with the status {}",
                  value_at(status, has_ended ? "/state/terminated/exitCode" : "/lastState/terminated/exitCode").dump());
  for (const std::string& line : split_lines(log && log->ok() ? log->body : "")) {
    if (line.starts_with("Error: ")) error = mask_secrets({line.substr(7, 300)}).front();
  }
  return error;
}

bool has_value(const Json& values, const std::string& dotted_key) {
  const Json* value = &values;
  for (const std::string& name : split(dotted_key, '.')) {
    if (!value->contains(name)) return false;
    value = &value->at(name);
  }
  return true;
}

}  // namespace

Result<JobStanding> JobStanding::of(const KubeClient& client, const Json& job, Detail detail,
                                    const std::stop_token& stop) {
  JobStanding standing{
      .name = text_at(job, "/metadata/name"),
      .state = job_is(job, "Complete") ? "complete"
               : job_is(job, "Failed") ? "failed"
                                       : "pending",
      .made = parse_time(text_at(job, "/metadata/creationTimestamp")).value_or(WallClock::time_point{})};
  if (standing.state == "failed") standing.last_error = "the Job has failed too often";
  if (standing.state != "pending") return standing;
  const std::vector<Json> pods = TRY(list_objects(client,
                                                  fmt::format("/api/v1/namespaces/{}/pods?labelSelector=job-name%3D{}",
                                                              text_at(job, "/metadata/namespace"), standing.name),
                                                  stop));
  const auto waits = [&](std::string reason, std::string explanation) {
    standing.reason = std::move(reason);
    standing.explanation = std::move(explanation);
    return standing;
  };
  if (value_at(job, "/spec/suspend") == true) return waits("Suspended", "the Job is suspended");
  if (pods.empty()) return waits("NoPod", "the Job has no pod; `kubectl describe job` shows why");
  const Json& pod =
      *std::ranges::max_element(pods, {}, [](const Json& one) { return text_at(one, "/metadata/creationTimestamp"); });
  const Json status = value_at(pod, "/status/containerStatuses/0");
  if (value_at(status, "/restartCount") > 0 || value_at(status, "/state/terminated/exitCode") > 0) {
    standing.state = "failing";
    if (detail == Detail::full) standing.last_error = error_in_log(client, pod, stop);
    return standing;
  }
  if (const Json waiting = value_at(status, "/state/waiting"); !waiting.is_null())
    return waits(text_at(waiting, "/reason"),
                 waiting.value("message", "its container has not started; `kubectl describe pod` shows why"));
  for (const Json& condition : value_at(pod, "/status/conditions")) {
    if (condition["type"] == "PodScheduled" && condition["status"] == "False")
      return waits(text_at(condition, "/reason"), text_at(condition, "/message"));
  }
  if (status.is_null()) return waits("NotStarted", "no kubelet has started its pod yet");
  standing.state = "running";
  return standing;
}

std::optional<Error> JobStanding::problem(const std::string& chart, WallClock::time_point now) const {
  const std::string place = fmt::format("-n {} job/{}", split(chart, '/').front(), name);
  if (state == "failed" || state == "failing") {
    return Error{
        .problem = fmt::format("the chart {} fails: {}", chart, last_error),
        .remedy = fmt::format(
            "correct the chart or its values; `kubectl logs {0}` shows more, and `kubectl delete {0}` tries again",
            place)};
  }
  if (state != "pending" || now < made + std::chrono::minutes(2)) return std::nullopt;
  return Error{
      .problem = fmt::format("the Job of the chart {} cannot start ({}): {}", chart, reason, explanation),
      .remedy = contains(reason, "Image")
                    ? "add an archive with that image to agent/images on each node, or make its registry reachable"
                    : fmt::format("`kubectl describe {}` shows more", place)};
}

std::vector<Error> review_chart_config(const Json& config, const Json& chart) {
  const std::string name = "the HelmChartConfig " + key_of(config);
  if (chart.is_null()) {
    return {{.problem = name + " does nothing, as there is no HelmChart of that name in its namespace",
             .remedy = "give it a name and a namespace from `podstage charts list`"}};
  }
  const auto documents = parse_yaml(text_at(config, "/spec/valuesContent"), "valuesContent");
  if (!documents)
    return {{.problem = fmt::format("{}: {}: {}", name, describe(documents.error().origin.value_or(Origin{})),
                                    documents.error().problem),
             .remedy = documents.error().remedy}};
  const Json values = documents->empty() ? Json() : yaml_to_json(documents->front());
  const Json set = value_at(chart, "/spec/set");
  Strings overridden;
  for (const auto& [key, value] : set.items()) {
    if (has_value(values, key) || has_value(value_at(config, "/spec/values"), key)) overridden.push_back(key);
  }
  if (overridden.empty()) return {};
  return {
      {.problem = fmt::format("{} has no effect on {}, as the HelmChart's `set` wins", name, join(overridden, ", ")),
       .remedy = "change that in the HelmChart; or, for a value below `global`, change the setting in config.yaml that "
                 "it comes from"}};
}

Result<ChartSurvey> survey_charts(const KubeClient& client, Detail detail, const std::stop_token& stop) {
  Charts charts;
  for (Json& chart : TRY(list_objects(client, "/apis/helm.cattle.io/v1/helmcharts", stop,
                                      detail == Detail::full ? "application/json" : metadata_of_list)))
    charts.emplace(key_of(chart), std::move(chart));
  std::map<std::string, Json> jobs;
  for (Json& job : TRY(list_objects(client, "/apis/batch/v1/jobs?labelSelector=" + url_encode(chart_label), stop)))
    jobs.emplace(key_of(job), std::move(job));
  ChartSurvey survey;
  for (const auto& [key, chart] : charts) {
    ChartStanding& standing = survey.charts.emplace_back(
        ChartStanding{text_at(chart, "/metadata/namespace"), text_at(chart, "/metadata/name"), chart_version(chart)});
    const auto job = jobs.find(
        fmt::format("{}/helm-{}-{}", standing.space, is_being_deleted(chart) ? "delete" : "install", standing.name));
    if (job == jobs.end()) {
      if (detail == Detail::full && is_managed(chart) &&
          parse_time(text_at(chart, "/metadata/creationTimestamp")) < WallClock::now() - std::chrono::minutes(2)) {
        survey.findings.push_back(
            {.problem = fmt::format("the chart {} has no Job", key),
             .remedy = "look at the journal of the server that `kubectl get lease -n kube-system rke2` names"});
      }
      continue;
    }
    standing.job = TRY(JobStanding::of(client, job->second, detail, stop));
    if (const auto problem = standing.job.problem(key, WallClock::now())) survey.findings.push_back(*problem);
    if (const auto revisions = TRY(revisions_for(client, job->second, stop)); !revisions.empty()) {
      standing.revision = revisions.back().number;
      standing.status = revisions.back().status;
    }
  }
  if (detail == Detail::brief) return survey;
  for (const Json& config : TRY(list_objects(client, "/apis/helm.cattle.io/v1/helmchartconfigs", stop)))
    std::ranges::move(review_chart_config(config, charts[key_of(config)]), std::back_inserter(survey.findings));
  return survey;
}

}  // namespace podstage
