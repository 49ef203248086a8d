#include "base/json.h"
#include "cli/load.h"
#include "cluster/manifests.h"
#include "reconcile/health/health.h"
#include "reconcile/preview/preview.h"

namespace podstage {
namespace {

struct ComponentStatus {
  std::string name;
  bool written = false;
  Health health;
  std::string image;  // Empty for a unit.
};

struct NodeStatus {
  NodeConfig config;  // Of the generation in force; without one, of the files.
  std::string release_source;
  const Generation* generation = nullptr;
  bool in_progress = false;
  ConfigStatus files;
  std::vector<ComponentStatus> units;
  std::vector<ComponentStatus> pods;
  Strings notes;
};

bool runs(const Health& health) { return health.phase == Health::Phase::running || health.healthy(); }

Strings notes_on(const Root& root, const NodeConfig& config) {
  Strings notes;
  if (const auto credentials = plan_credentials(root, config, WallClock::now())) {
    if (credentials->waiting) notes.push_back(describe(*credentials->waiting));
    for (const Error& warning : credentials->warnings) notes.push_back(describe(warning));
  }
  if (const Strings charts = config.is_server() ? find_helm_charts(root, config) : Strings{}; !charts.empty()) {
    notes.push_back("waiting for a Helm controller, which podstage does not run: " + join(charts, ", "));
  }
  if (config.runs(Component::etcd)) {
    notes.emplace_back("podstage takes no etcd snapshots; the manual has a backup command");
  }
  return notes;
}

Result<NodeStatus> status_of(const InputSources& sources, const Inputs& inputs) {
  HostPeers host(inputs.root);
  const Peers peers = host.get();
  const Generation* generation = inputs.stored.newest();
  NodeStatus status{.config = generation != nullptr ? generation->spec.config() : inputs.config,
                    .release_source = generation != nullptr ? generation->spec.release_source : inputs.release_source,
                    .generation = generation,
                    .in_progress = inputs.stored.trial.has_value(),
                    .files = config_status_of(peers, sources, inputs)};
  if (generation != nullptr) status.notes = notes_on(inputs.root, status.config);
  if (generation != nullptr && inputs.root.is_host()) {
    for (const Daemon& daemon : generation->spec.daemons) {
      status.units.push_back({daemon.name, true, daemon_health(peers, inputs.root, status.config, daemon)});
    }
  }
  const PodView view(peers, inputs.root, status.config);
  const PodFacts facts = TRY(gather_pod_facts(inputs.root, status.config));
  for (const StaticPod& pod : render_pods(status.config, facts).pods) {
    status.pods.push_back({pod.name, facts.manifests.contains(pod.component), view.health(pod), pod.image.qualified()});
  }
  return status;
}

Json components_json(const std::vector<ComponentStatus>& components) {
  Json list = Json::array();
  for (const auto& [name, written, health, image] : components) {
    Json& entry = list.emplace_back(Json{{"name", name}, {"running", runs(health)}, {"healthy", health.healthy()}});
    if (!health.healthy()) entry["detail"] = health.detail;
    if (image.empty()) continue;
    entry.update(
        {{"written", written}, {"image", image}, {"restarts", health.container ? health.container->attempt : 0}});
  }
  return list;
}

Json status_json(const NodeStatus& status) {
  const ConfigStatus& files = status.files;
  Json changes{{"state", name_of(files.kind)}, {"summary", files.summary}, {"restarts", files.restarts}};
  if (files.error) changes["error"] = *files.error;
  return {{"node", status.config.host.node_name},
          {"role", name_of(status.config.role)},
          {"release", status.config.release.version.text()},
          {"release_source", status.release_source},
          {"generation", status.generation != nullptr ? Json(status.generation->number) : Json()},
          {"in_progress", status.in_progress},
          {"changes", changes},
          {"drift", files.drift},
          {"units", components_json(status.units)},
          {"pods", components_json(status.pods)},
          {"notes", status.notes}};
}

std::string status_text(const NodeStatus& status) {
  const Generation* generation = status.generation;
  std::vector<Strings> head{
      {"Node", fmt::format("{} ({})", status.config.host.node_name, name_of(status.config.role))},
      {"Release", fmt::format("{} ({})", status.config.release.version.text(), status.release_source)},
      {"Generation", generation == nullptr ? "none; podstage has applied nothing here"
                                           : fmt::format("{} {} {} ({})", generation->number,
                                                         status.in_progress ? "in progress since" : "applied at",
                                                         generation->time, generation->reason)}};
  const auto add = [&](std::string label, const std::string& text) {
    for (const std::string& line : split_lines(text)) head.push_back({std::exchange(label, ""), line});
  };
  add("Changes", status.files.kind == ConfigStatus::Kind::applied ? "none" : describe(status.files));
  for (const Error& drift : status.files.drift) add("Drift", drift.problem);
  for (const std::string& note : status.notes) add("Note", note);

  std::vector<Strings> table{{"COMPONENT", "WRITTEN", "RUNNING", "HEALTHY", "IMAGE"}};
  const auto yes_no = [](bool value) { return value ? "yes" : "no"; };
  std::string details;
  for (const auto* components : {&status.units, &status.pods}) {
    for (const auto& [name, written, health, image] : *components) {
      table.push_back({name, yes_no(written), yes_no(runs(health)), yes_no(health.healthy()), image});
      if (!health.healthy() && health.phase != Health::Phase::absent) {
        details += fmt::format("{}: {}\n", name, health.detail);
      }
    }
  }
  return format_table(head) + '\n' + format_table(table) + (details.empty() ? "" : '\n' + details);
}

Result<ExitStatus> show_status(const Invocation& invocation) {
  const Inputs inputs = TRY(load_inputs_unchecked(invocation));
  const NodeStatus status = TRY(status_of(request_of(invocation), inputs));
  fmt::print("{}", invocation.has(json_option) ? pretty_json(status_json(status)) : status_text(status));
  return ExitStatus::fine;
}

}  // namespace

Commands status_commands() {
  return {{.name = "status",
           .summary = "Show what is written, what runs and what is pending",
           .options = {json_option},
           .run = show_status}};
}

}  // namespace podstage
