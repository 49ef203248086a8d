#include "base/json.h"
#include "base/text.h"
#include "cli/load.h"
#include "cli/plan_text.h"
#include "cli/settings_report.h"
#include "helm/changes.h"
#include "images/preload/inventory.h"
#include "node/pki/api_access.h"
#include "reconcile/preview/findings.h"
#include "reconcile/preview/preview.h"
#include "reconcile/preview/takeover.h"
#include "service/service.h"

namespace podstage {
namespace {

constexpr Option exit_code_option{.name = "--exit-code", .help = "Exit with 3 if there are changes"};

constexpr Option diff_option{.name = "--diff", .help = "Also show each changed line of each file, and each step"};

Json cause_json(const Cause& cause) {
  Json json{{"name", cause.name}, {"text", cause.text()}};
  if (cause.origin) to_json(json, *cause.origin);
  return json;
}

Json plan_json(const PlanReport& report) {
  const auto& [node, plan, refusals, held] = report.preview;
  const Changes& changes = plan.changes;
  Json json{{"changes", !changes.empty()},
            {"release", node.config.release.version.text()},
            {"runtime", nullptr},
            {"files", Json::array()},
            {"components", Json::array()},
            {"steps", Json::array()},
            {"charts", Json::array()},
            {"chart_notes", report.charts.notes},
            {"missing_images", report.missing_images},
            {"drift", report.drift},
            {"problems", findings_json(report.findings)},
            {"refusals", refusals},
            {"lost_by_takeover", report.lost_by_takeover},
            {"rolled_back", held ? Json(*held) : Json()}};
  if (changes.runtime) {
    json["runtime"] = {{"from", changes.old_runtime ? Json(*changes.old_runtime) : Json()}, {"to", *changes.runtime}};
  }
  for (const FileChange& file : changes.files) {
    json["files"].push_back(
        {{"path", file.path.native()}, {"action", verb_for(file)}, {"secret", file.secret}, {"diff", diff_of(file)}});
  }
  for (const ComponentChange& change : changes.components) {
    Json& entry = json["components"].emplace_back(Json{{"name", change.name},
                                                       {"kind", change.is_pod ? "pod" : "unit"},
                                                       {"action", name_of(change.action)},
                                                       {"drift", change.drifted},
                                                       {"causes", Json::array()}});
    for (const Cause& cause : change.causes) entry["causes"].push_back(cause_json(cause));
  }
  for (const auto& [name, action, detail] : report.charts.changes)
    json["charts"].push_back({{"name", name}, {"action", action}, {"detail", detail}});
  for (const Step& step : plan.steps()) json["steps"].push_back({{"kind", kind_of(step)}, {"text", describe(step)}});
  return json;
}

Result<ExitStatus> show_plan(const Invocation& invocation) {
  const Inputs inputs = TRY(load_inputs(invocation));
  PlanReport report;
  HostPeers host(inputs.root);
  const Peers peers = host.get();
  const auto service = mode_of_service(inputs.root);
  report.preview = TRY(preview(peers, inputs, service ? *service : mode_without_service(peers)));
  report.findings = all_findings(inputs).diagnostics;
  report.takes_over = is_rke2s_node(inputs.root, inputs.stored, inputs.config);
  if (report.takes_over) report.lost_by_takeover = lost_by_takeover(inputs.config);
  report.charts = plan_charts(inputs.root, inputs.config, supervisor_api_client(peers.api, inputs.root, inputs.config),
                              invocation.stop);
  report.drift = drift_of(report.preview.plan.changes, inputs.config);
  for (const InventoryImage& image :
       TRY(take_inventory(inputs.root, inputs.config, Search::thorough, invocation.stop)).images) {
    if (!image.users.empty() && !image.at_hand()) report.missing_images.push_back(image.name);
  }

  invocation.has(json_option) ? fmt::print("{}", pretty_json(plan_json(report)))
                              : print_plan(report, invocation.has(diff_option));
  // On a node that is still RKE2's, a plan is a look ahead, and the refusals are the steps left to take.
  if (inputs.stored.owned && !report.preview.refusals.empty()) return ExitStatus::failed;
  return invocation.has(exit_code_option) && !report.preview.plan.changes.empty() ? ExitStatus::changes
                                                                                  : ExitStatus::fine;
}

}  // namespace

Commands plan_commands() {
  return {{.name = "plan",
           .summary = "Show what apply or a reload would change",
           .example = "--kube-apiserver-arg v=2",
           .options = {diff_option, json_option, exit_code_option},
           .run = show_plan}};
}

}  // namespace podstage
