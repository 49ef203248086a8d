#include "base/json.h"
#include "cli/load.h"
#include "cluster/deploy.h"
#include "members/space.h"
#include "members/turn.h"
#include "metrics/metrics.h"
#include "reconcile/preview/preview.h"
#include "snapshots/standing.h"

namespace podstage {
namespace {

constexpr Option health_exit_option{.name = "--exit-code", .help = "Exit with 1 unless the node is healthy"};

struct ComponentStatus {
  Condition condition;
  bool written = false;
  std::string image;  // Empty for a unit.
};

struct NodeStatus {
  NodeConfig config;  // Of the generation in force; without one, of the files.
  std::string release_source;
  const Generation* generation = nullptr;
  bool in_progress = false;
  ConfigStatus files;
  NodeHealth health;
  std::vector<ComponentStatus> units;
  std::vector<ComponentStatus> pods;
  Strings notes;
  std::optional<Error> waiting;
  std::optional<SnapshotStanding> snapshots;  // On a server that runs etcd.
};

bool runs(const Health& health) { return health.phase == Health::Phase::running || health.healthy(); }

Strings notes_on(const Root& root, const NodeConfig& config) {
  Strings notes;
  if (const auto credentials = plan_credentials(root, config, WallClock::now())) {
    if (credentials->waiting) notes.push_back(describe(*credentials->waiting));
    for (const Error& warning : credentials->warnings) notes.push_back(describe(warning));
  }
  for (const Error& problem : deploy_problems(root)) notes.push_back(describe(problem));
  if (const auto space = DatabaseSpace::on_disk(root, config); space.is_tight())
    notes.push_back(describe(space.warning()));
  return notes;
}

NodeStatus status_of(const Invocation& invocation, const Inputs& inputs) {
  HostPeers host(inputs.root);
  const Generation* generation = inputs.stored.newest();
  const HealthSubject subject = subject_of(inputs.stored, inputs.config);
  NodeStatus status{.config = subject.config,
                    .release_source = generation != nullptr ? generation->spec.release_source : inputs.release_source,
                    .generation = generation,
                    .in_progress = inputs.stored.trial.has_value(),
                    .files = config_status_of(host.get(), request_of(invocation), inputs),
                    .health = check_health(host.get(), inputs.root, subject, invocation.stop)};
  if (generation != nullptr) status.notes = notes_on(inputs.root, status.config);
  status.waiting = wait_for_turn(inputs.root);
  if (status.config.runs(Component::etcd))
    status.snapshots = SnapshotStanding::of(inputs.root, status.config, WallClock::now());
  if (generation != nullptr && inputs.root.is_host()) {
    for (const Daemon& daemon : generation->spec.daemons)
      status.units.push_back({*status.health.find(daemon.name), true});
  }
  for (const StaticPod& pod : subject.pods.pods) {
    status.pods.push_back(
        {*status.health.find(pod.name), path_exists(inputs.root / pod.manifest.path), pod.image.qualified()});
  }
  return status;
}

Json components_json(const std::vector<ComponentStatus>& components) {
  Json list = Json::array();
  for (const auto& [condition, written, image] : components) {
    const Health& health = condition.health;
    Json& entry =
        list.emplace_back(Json{{"name", condition.name}, {"running", runs(health)}, {"healthy", condition.healthy()}});
    if (!condition.healthy()) entry["detail"] = health.detail.empty() ? condition.finding.problem : health.detail;
    if (image.empty()) continue;
    entry.update(
        {{"written", written}, {"image", image}, {"restarts", health.container ? health.container->attempt : 0}});
  }
  return list;
}

Json health_json(const NodeHealth& health) {
  Json list = Json::array();
  for (const Condition& condition : health.conditions) {
    Json& entry = list.emplace_back(condition.healthy() ? Json::object() : Json(condition.finding));
    entry.update({{"name", condition.name}, {"state", name_of(condition.state)}});
    if (!condition.last_lines.empty()) entry["last_lines"] = condition.last_lines;
  }
  return {{"state", name_of(health.state())}, {"components", list}};
}

void add_links(Json& json, const Links& links) {
  json["servers"] = links.link.value_or(HelperStatus{}).servers;
  json["nodes_without_tunnel"] = links.supervisor.value_or(HelperStatus{}).nodes_without_tunnel;
  json["join_failure"] = links.join_failure ? Json(*links.join_failure) : Json();
}

std::string servers_text(const Links& links) {
  if (!links.link) return {};
  std::vector<Strings> table{{"SERVER", "API", "TUNNEL", "CONNECTIONS"}};
  for (const LinkedServer& server : links.link->servers) {
    if (!server.advertised && !server.tunnel && server.problem.empty() && server.connections == 0)
      continue;  // It only stands by.
    table.push_back({server.host, server.ready ? "ready" : "not ready", server.tunnel ? "up" : "down",
                     fmt::to_string(server.connections)});
  }
  return '\n' + format_table(table);
}

Json snapshots_json(const SnapshotStanding& snapshots) {
  Json json{{"last", nullptr},
            {"failure", snapshots.failure ? Json(*snapshots.failure) : Json()},
            {"overdue", snapshots.overdue.has_value()}};
  if (const auto& last = snapshots.last_good) {
    const auto age = std::chrono::floor<std::chrono::seconds>(WallClock::now() - last->time);
    json["last"] = {{"name", last->name},
                    {"created", format_time(last->time)},
                    {"age_seconds", std::max<std::int64_t>(0, age.count())}};
  }
  return json;
}

Json status_json(const NodeStatus& status) {
  const ConfigStatus& files = status.files;
  Json changes{{"state", name_of(files.kind)}, {"summary", files.summary}, {"restarts", files.restarts}};
  if (files.error) changes["error"] = *files.error;
  Json json{{"node", status.config.host.node_name},
            {"role", name_of(status.config.role)},
            {"release", status.config.release.version.text()},
            {"release_source", status.release_source},
            {"generation", status.generation != nullptr ? Json(status.generation->number) : Json()},
            {"in_progress", status.in_progress},
            {"health", health_json(status.health)},
            {"changes", changes},
            {"drift", files.drift},
            {"units", components_json(status.units)},
            {"pods", components_json(status.pods)},
            {"waiting", status.waiting ? Json(*status.waiting) : Json()},
            {"snapshots", status.snapshots ? snapshots_json(*status.snapshots) : Json()},
            {"notes", status.notes}};
  add_links(json, status.health.links);
  return json;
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
  add("Health", status.health.summary());
  add("Changes", status.files.kind == ConfigStatus::Kind::applied ? "none" : describe(status.files));
  if (status.waiting) add("Waiting", describe(*status.waiting));
  if (const auto& snapshots = status.snapshots) {
    add("Snapshot", snapshots->summary);
    for (const auto& warning : {snapshots->failure, snapshots->overdue}) add("", warning ? describe(*warning) : "");
  }
  const Links& links = status.health.links;
  if (links.join_failure) add("Join", describe(*links.join_failure));
  if (links.supervisor) add("No tunnel", abridged(links.supervisor->nodes_without_tunnel, 10));
  for (const Error& drift : status.files.drift) add("Drift", drift.problem);
  for (const std::string& note : status.notes) add("Note", note);

  std::vector<Strings> table{{"COMPONENT", "WRITTEN", "RUNNING", "HEALTHY", "IMAGE"}};
  const auto yes_no = [](bool value) { return value ? "yes" : "no"; };
  for (const auto* components : {&status.units, &status.pods}) {
    for (const auto& [condition, written, image] : *components) {
      const bool is_known = condition.state != Condition::State::unknown;
      table.push_back({condition.name, yes_no(written), is_known ? yes_no(runs(condition.health)) : "unknown",
                       is_known ? yes_no(condition.healthy()) : "unknown", image});
    }
  }
  std::string details;
  for (const Condition& condition : status.health.conditions) {
    if (condition.unhealthy()) details += describe(condition.finding) + '\n';
  }
  return format_table(head) + '\n' + format_table(table) + servers_text(links) +
         (details.empty() ? "" : '\n' + details);
}

Result<ExitStatus> show_status(const Invocation& invocation) {
  const Inputs inputs = TRY(load_inputs_unchecked(invocation));
  TRY(inputs.store.require_readable());
  const NodeStatus status = status_of(invocation, inputs);
  fmt::print("{}", invocation.has(json_option) ? pretty_json(status_json(status)) : status_text(status));
  const bool fails = invocation.has(health_exit_option) && status.health.state() != Condition::State::healthy;
  return fails ? ExitStatus::failed : ExitStatus::fine;
}

Result<ExitStatus> show_metrics(const Invocation& invocation) {
  const Inputs inputs = TRY(load_inputs_unchecked(invocation));
  TRY(inputs.store.require_readable());
  HostPeers host(inputs.root);
  const NodeHealth health =
      check_health(host.get(), inputs.root, subject_of(inputs.stored, inputs.config), invocation.stop);
  fmt::print("{}", metrics_text(host.get(), request_of(invocation), inputs, health, invocation.stop));
  return ExitStatus::fine;
}

}  // namespace

Commands status_commands() {
  return {{.name = "status",
           .summary = "Show whether the node is healthy, what runs and what is pending",
           .example = "--exit-code",
           .options = {json_option, health_exit_option},
           .run = show_status},
          {.name = "metrics",
           .summary = "Print the node's metrics for Prometheus",
           .example = "> /var/lib/node_exporter/podstage.prom",
           .run = show_metrics}};
}

}  // namespace podstage
