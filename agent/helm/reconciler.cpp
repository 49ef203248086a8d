#include "helm/reconciler.h"

#include "addons/bundled.h"
#include "addons/merge.h"
#include "config/release/differences.h"
#include "helm/standing.h"
#include "node/pods/document.h"

namespace podstage {
namespace {

constexpr const char* manager_annotation = "helmcharts.cattle.io/managed-by";
constexpr const char* chart_finalizer = "wrangler.cattle.io/on-helm-chart-remove";

Strings finalizers_of(const Json& chart) { return chart["metadata"].value("finalizers", Strings{}); }

// Its uninstall would take the network, DNS or every object of some kinds along.
bool is_vital(const Json& chart) {
  const std::string name = text_at(chart, "/metadata/name");
  return value_at(chart, "/spec/bootstrap") == true || name.ends_with("-crd") || name.ends_with("-crds");
}

bool has_served(const Revision& revision) { return revision.status == "deployed" || revision.status == "superseded"; }

// A Job that has ended need only have done the same work; it may be of another release of RKE2.
bool does_the_same(const Json& chart, Json present, const Json& wanted) {
  const auto agrees = [&](const std::string& field) {
    return covers(value_at(present, field), value_at(wanted, field));
  };
  const auto has_same = [&](const char* name) { return job_variable(present, name) == job_variable(wanted, name); };
  const std::string container = "/spec/template/spec/containers/0/";
  if (!agrees("/spec/template/metadata/annotations") ||
      !std::ranges::all_of(std::array{"CHART", "REPO", "TARGET_NAMESPACE"}, has_same))
    return false;
  if (job_is(present, "Complete")) return agrees(container + "image") && agrees(container + "args");
  Json& variables = present[Json::json_pointer(container + "env")];
  while (variables.size() > value_at(wanted, container + "env").size() &&
         has_item(Strings{"CONFIG_HASH", "EXPECTED_RELEASE_REVISION"}, text_at(variables.back(), "/name")))
    variables.erase(variables.size() - 1);
  if (is_vital(chart) && job_variable(wanted, "FAILURE_POLICY") == "reinstall")
    set_job_variable(present, "FAILURE_POLICY", "reinstall");
  // The API writes amounts in its own way.
  present[Json::json_pointer(container + "resources")] = value_at(wanted, container + "resources");
  return agrees("/spec/template") && agrees("/spec/backoffLimit");
}

}  // namespace

bool is_managed(const Json& chart) {
  const Json annotations = value_at(chart, "/metadata/annotations");
  return !(text_at(chart, "/spec/chart") + text_at(chart, "/spec/chartContent")).empty() &&
         !annotations.contains("helmcharts.helm.cattle.io/unmanaged") &&
         (!annotations.contains(manager_annotation) || annotations[manager_annotation] == "helm-controller");
}

Result<ChartReconciler::Outcome> ChartReconciler::reconcile(const std::string& key) {
  const auto [space, name] = cut(key, '/').value();
  const std::string folder = fmt::format("/apis/helm.cattle.io/v1/namespaces/{}", space);
  ChartInputs inputs;
  inputs.chart = TRY(client_.get(fmt::format("{}/helmcharts/{}", folder, name), stop_));
  const Json& chart = inputs.chart;
  if (chart.is_null()) return Outcome{};
  const bool is_helm_3 = has_item(Strings{"", "v3"}, text_at(chart, "/spec/helmVersion"));
  if (!is_managed(chart) || !is_helm_3) {
    const bool is_ours = value_at(chart, "/metadata/annotations/helmcharts.cattle.io~1managed-by") == "helm-controller";
    if (is_ours && is_being_deleted(chart)) TRY(let_go(chart));
    if (is_managed(chart)) TRY(set_status(chart, {}, "helmVersion must be v3, or be left out"));
    return Outcome{};
  }
  inputs.config = TRY(client_.get(fmt::format("{}/helmchartconfigs/{}", folder, name), stop_));
  Outcome outcome{inputs.values_secrets()};
  for (const std::string& secret : outcome.secrets)
    inputs.secrets[secret] = TRY(objects_.find(bare_object("v1", "Secret", space, secret)));
  outcome.is_under_way = TRY(is_being_deleted(chart) ? uninstall(inputs) : install(inputs));
  return outcome;
}

Result<> ChartReconciler::claim(const Json& chart) {
  Strings finalizers = finalizers_of(chart);
  if (has_item(finalizers, chart_finalizer) && value_at(chart, "/metadata/annotations").contains(manager_annotation))
    return {};
  add_once(finalizers, chart_finalizer);
  return objects_.patch(chart, {{"metadata",
                                 {{"resourceVersion", chart["metadata"]["resourceVersion"]},
                                  {"annotations", {{manager_annotation, "helm-controller"}}},
                                  {"finalizers", finalizers}}}});
}

Result<> ChartReconciler::let_go(const Json& chart) {
  Strings finalizers = finalizers_of(chart);
  if (std::erase(finalizers, chart_finalizer) == 0) return {};
  const Json now = TRY(objects_.find(chart));
  if (now.is_null() || finalizers_of(now) != finalizers_of(chart)) return {};  // The watch has it again.
  return objects_.patch(
      chart, {{"metadata", {{"resourceVersion", now["metadata"]["resourceVersion"]}, {"finalizers", finalizers}}}});
}

Result<> ChartReconciler::set_status(const Json& chart, const Json& job, const std::string& failure) {
  Json status{{"conditions", Json::array({{{"type", "JobCreated"}, {"status", job.is_null() ? "False" : "True"}},
                                          {{"type", "Failed"}, {"status", failure.empty() ? "False" : "True"}}})}};
  if (!job.is_null()) status["jobName"] = job["metadata"]["name"];
  if (covers(value_at(chart, "/status"), status)) return {};
  if (!failure.empty()) status["conditions"][1]["message"] = failure;
  return objects_.patch(chart, {{"status", status}}, "/status");
}

// Somebody has changed the release since, or the Job has stepped aside for that. Only once, as a custom image may never
// do what is asked.
bool ChartReconciler::needs_another_run(const ChartJob& wanted, const std::vector<Revision>& revisions) {
  if (!since::helm_job_labels_release.covers(settings_.release)) return false;
  const Revision last = revisions.empty() ? Revision{} : revisions.back();
  if (last.status == "deployed" && (last.config_hash.empty() || last.config_hash == wanted.config_hash())) return false;
  return repeated_.insert(wanted.config_hash()).second;
}

Result<> ChartReconciler::start(const Json& chart, ChartJob wanted, const std::vector<Revision>& revisions) {
  const bool labels_release = since::helm_job_labels_release.covers(settings_.release);
  auto last = revisions.rbegin();
  if (is_vital(chart) && !is_being_deleted(chart) && std::ranges::any_of(revisions, has_served) &&
      job_variable(wanted.job, "FAILURE_POLICY") == "reinstall") {
    set_job_variable(wanted.job, "FAILURE_POLICY", labels_release ? "retry" : "abort");
    // An image that knows no `retry` upgrades only if the last revision is good. Helm starts from that one anyway.
    for (; !labels_release && last->status == "failed"; ++last) TRY(objects_.remove(last->record));
  }
  const int revision = last == revisions.rend() ? 0 : last->number;
  if (labels_release || (revision > 0 && since::helm_job_knows_revision.covers(settings_.release)))
    set_job_variable(wanted.job, "EXPECTED_RELEASE_REVISION", fmt::to_string(revision));
  if (labels_release) {
    set_job_variable(wanted.job, "CONFIG_HASH", wanted.config_hash());
    wanted.job["spec"]["suspend"] = false;
  }
  for (const Json& object : wanted.companions) TRY(objects_.require(wanted.set.marked(object)));
  TRY(objects_.require(wanted.set.marked(wanted.job)));
  running_.insert(key_of(chart));
  reporter_.info(event::chart_changed, fmt::format("{} the chart {}",
                                                   is_being_deleted(chart) ? "uninstalling"
                                                   : revision > 0          ? "upgrading"
                                                                           : "installing",
                                                   key_of(chart)));
  return set_status(chart, wanted.job, "");
}

Result<bool> ChartReconciler::follow(const Json& chart, const Json& job) {
  // RKE2 makes a Job suspended, and may have lost the lease just then.
  if (value_at(job, "/spec/suspend") == true && value_at(job, "/metadata/generation") == 1)
    TRY(objects_.patch(job, {{"spec", {{"suspend", false}}}}));
  TRY(set_status(chart, job, job_is(job, "Failed") ? "the Job has failed too often; delete it to try again" : ""));
  if (job_is(job, "Complete")) return false;
  running_.insert(key_of(chart));
  const JobStanding standing = TRY(JobStanding::of(client_, job, Detail::full, stop_));
  if (const auto problem = standing.problem(key_of(chart), WallClock::now()))
    reporter_.notice({Notice::Level::warning, event::chart_failed, *problem, {}, Notice::Repeat::once});
  return !job_is(job, "Failed");
}

Result<bool> ChartReconciler::install(const ChartInputs& inputs) {
  const Json& chart = inputs.chart;
  TRY(claim(chart));
  const ChartJob wanted = ChartJob::of(inputs, settings_);
  const Json present = TRY(objects_.find(wanted.job));
  if (is_being_deleted(present)) return true;
  const bool is_complete = job_is(present, "Complete");
  const bool is_current = !present.is_null() &&
                          text_at(present, "/metadata/ownerReferences/0/uid") == text_at(chart, "/metadata/uid") &&
                          does_the_same(chart, present, wanted.job);
  if (is_current && !is_complete) return follow(chart, present);
  const std::vector<Revision> revisions = TRY(revisions_for(client_, wanted.job, stop_));
  if (is_current && !needs_another_run(wanted, revisions)) {
    if (running_.erase(key_of(chart)) > 0 && !revisions.empty()) {
      reporter_.info(event::chart_changed, fmt::format("revision {} of the chart {} is {}", revisions.back().number,
                                                       key_of(chart), revisions.back().status));
    }
    return follow(chart, present);
  }
  // Two runs of Helm must never meet.
  if (!present.is_null())
    TRY(objects_.remove(present, is_complete ? Objects::Removal::background : Objects::Removal::foreground));
  if (present.is_null() || is_complete) TRY(start(chart, wanted, revisions));
  return true;
}

Result<bool> ChartReconciler::uninstall(const ChartInputs& inputs) {
  const Json& chart = inputs.chart;
  if (!has_item(finalizers_of(chart), chart_finalizer)) return false;
  const ChartJob wanted = ChartJob::of(inputs, settings_);
  const std::string& space = wanted.set.owner_namespace;
  const Json present = TRY(objects_.find(wanted.job));
  // No Job can start in a namespace that is going.
  if (job_is(present, "Complete") || is_being_deleted(TRY(objects_.find(bare_object("v1", "Namespace", "", space))))) {
    for (const Json& object : wanted.companions) TRY(objects_.remove(object));
    TRY(let_go(chart));  // The API's collector then removes the Job.
    running_.erase(key_of(chart));
    reporter_.info(event::chart_changed, "the chart " + key_of(chart) + " is gone");
    return false;
  }
  if (!present.is_null()) return follow(chart, present);
  const Json installer =
      TRY(objects_.find(bare_object("batch/v1", "Job", space, "helm-install-" + wanted.set.owner_name)));
  if (installer.is_null()) {
    TRY(start(chart, wanted, TRY(revisions_for(client_, wanted.job, stop_))));
  } else if (!is_being_deleted(installer)) {
    TRY(objects_.remove(installer, Objects::Removal::foreground));
  }
  return true;
}

}  // namespace podstage
