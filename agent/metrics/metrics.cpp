#include "metrics/metrics.h"

#include "cluster/deploy.h"
#include "helm/standing.h"
#include "images/preload/inventory.h"
#include "images/preload/last_import.h"
#include "members/space.h"
#include "members/turn.h"
#include "reconcile/preview/preview.h"
#include "snapshots/standing.h"

namespace podstage {
namespace {

class Exposition {
 public:
  // The samples that follow belong to this metric.
  Exposition& gauge(std::string_view name, std::string_view help) {
    name_ = fmt::format("podstage_{}", name);
    heading_ = fmt::format("# HELP {0} {1}\n# TYPE {0} gauge\n", name_, help);
    return *this;
  }

  template <class Number>
  void sample(Number value, const KeyValues& labels = {}) {
    Strings pairs;
    for (const auto& [name, text] : labels) pairs.push_back(fmt::format("{}=\"{}\"", name, escaped(text)));
    text_ += fmt::format("{}{}{} {}\n", std::exchange(heading_, {}), name_,
                         pairs.empty() ? "" : '{' + join(pairs, ",") + '}', +value);
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  static std::string escaped(std::string_view text) {
    std::string result;
    for (const char letter : text) {
      if (letter == '\\' || letter == '"' || letter == '\n') result += '\\';
      result += letter == '\n' ? 'n' : letter;
    }
    return result;
  }

  std::string name_;
  std::string heading_;
  std::string text_;
};

void add_health(Exposition& out, const NodeHealth& health, WallClock::time_point now) {
  using enum Condition::State;
  out.gauge("healthy", "1 if every component of the node is healthy.").sample(health.state() == healthy);
  out.gauge("health_check_timestamp_seconds", "When the components were checked.").sample(WallClock::to_time_t(now));
  out.gauge("component_healthy", "1 if the component is healthy, and 0 if it is unhealthy or unknown.");
  for (const Condition& each : health.conditions) out.sample(each.healthy(), {{"component", each.name}});
  out.gauge("component_unknown", "1 if the component could not be checked.");
  for (const Condition& each : health.conditions) out.sample(each.state == unknown, {{"component", each.name}});
  out.gauge("component_restarts", "How often the program was started again after it had exited.");
  for (const Condition& each : health.conditions) {
    const Health& program = each.health;
    if (!program.container && program.unit.phase == UnitState::Phase::stopped) continue;
    out.sample(program.container ? program.container->attempt : program.unit.restarts, {{"component", each.name}});
  }
}

void add_links(Exposition& out, const Links& links) {
  const std::vector<LinkedServer> servers = links.link.value_or(HelperStatus{}).servers;
  out.gauge("join_failing",
            "1 while this node cannot join or renew its certificates, or differs from the other servers.")
      .sample(links.join_failure.has_value());
  out.gauge("server_ready", "1 if that server's Kubernetes API is ready for this node.");
  for (const LinkedServer& each : servers) {
    if (each.advertised) out.sample(each.ready, {{"server", each.host}});
  }
  out.gauge("server_tunnel_up", "1 if this node has a tunnel to that server.");
  for (const LinkedServer& each : servers) {
    if (each.advertised) out.sample(each.tunnel, {{"server", each.host}});
  }
  if (!links.supervisor) return;
  out.gauge("nodes_with_tunnel", "Nodes that have a tunnel to this server.").sample(links.supervisor->tunnels);
  out.gauge("nodes_without_tunnel", "Nodes that have no tunnel to this server.")
      .sample(links.supervisor->nodes_without_tunnel.size());
}

void add_charts(Exposition& out, const Peers& peers, const Root& root, const NodeConfig& config,
                const std::stop_token& stop) {
  const KubeClient client = supervisor_api_client(peers.api, root, config);
  const auto charts = survey_charts(client, Detail::brief, stop).value_or(ChartSurvey{}).charts;
  out.gauge("chart_revision", "Helm's last revision of the chart; 0 if there is none.");
  for (const ChartStanding& chart : charts)
    out.sample(chart.revision, {{"namespace", chart.space}, {"chart", chart.name}, {"status", chart.status}});
  out.gauge("chart_job", "1, with the state of the chart's Job and the reason why it is pending.");
  for (const ChartStanding& chart : charts)
    out.sample(
        1,
        {{"namespace", chart.space}, {"chart", chart.name}, {"state", chart.job.state}, {"reason", chart.job.reason}});
}

void add_etcd(Exposition& out, const Root& root, const NodeConfig& config, WallClock::time_point now) {
  const DatabaseSpace space = DatabaseSpace::on_disk(root, config);
  out.gauge("etcd_database_bytes", "The size of etcd's database.").sample(space.size);
  out.gauge("etcd_quota_bytes", "The size at which etcd accepts no more writes.").sample(space.quota);
  out.gauge("change_waiting", "1 while a change waits for the other servers.").sample(wait_for_turn(root).has_value());
  const auto snapshots = SnapshotStanding::of(root, config, now);
  out.gauge("etcd_snapshot_failed", "1 if the last snapshot, or its upload, has failed.")
      .sample(snapshots.failure.has_value());
  out.gauge("etcd_snapshot_overdue", "1 if two scheduled snapshots in a row are missing.")
      .sample(snapshots.overdue.has_value());
  if (!snapshots.last_good) return;
  const std::time_t saved = WallClock::to_time_t(snapshots.last_good->time);
  out.gauge("etcd_snapshot_timestamp_seconds", "When the last good snapshot was saved.").sample(saved);
  out.gauge("etcd_snapshot_age_seconds", "How old the last good snapshot is.")
      .sample(std::max<std::time_t>(0, WallClock::to_time_t(now) - saved));
}

void add_changes(Exposition& out, const StoredState& stored, const ConfigStatus& files) {
  using enum ConfigStatus::Kind;
  out.gauge("generation", "The number of the generation in force; 0 if nothing is applied.")
      .sample(stored.state.current);
  out.gauge("change_in_progress", "1 while a change is being applied.").sample(stored.trial.has_value());
  out.gauge("change_pending", "1 if the files have a change that waits for a reload.").sample(files.kind == pending);
  out.gauge("change_rejected", "1 if the files have a change that cannot be applied.").sample(files.kind == rejected);
  out.gauge("change_rolled_back", "1 if the files have a change that was rolled back.")
      .sample(files.kind == rolled_back);
  out.gauge("drifted_files", "Generated files that were changed by hand.").sample(files.drift.size());
}

void add_missing_images(Exposition& out, const Root& root, const NodeConfig& config, const std::stop_token& stop) {
  const auto inventory = take_inventory(root, config, Search::quick, stop);
  if (!inventory || inventory->containerd) return;
  out.gauge("images_missing", "Images that the node needs, or that its archives and lists name, and that it lacks.")
      .sample(std::ranges::count(inventory->images, false, &InventoryImage::present));
}

void add_last_import(Exposition& out, const Root& root, const NodeConfig& config) {
  const auto last = read_last_import(root, config.layout());
  if (!last) return;
  out.gauge("last_import_timestamp_seconds", "When the last import of archives ended.").sample(last->ended);
  out.gauge("last_import_duration_seconds", "How long the last import of archives took.").sample(last->seconds);
  out.gauge("last_import_images", "How many images the last import of archives brought.").sample(last->images);
  out.gauge("last_import_bytes", "How much the last import of archives wrote.").sample(last->bytes);
}

}  // namespace

std::string metrics_text(const Peers& peers, const InputSources& sources, const Inputs& inputs,
                         const NodeHealth& health, const std::stop_token& stop) {
  const Generation* generation = inputs.stored.newest();
  const NodeConfig config = generation != nullptr ? generation->spec.config() : inputs.config;
  Exposition out;
  out.gauge("node_info", "The node's role and RKE2 release.")
      .sample(1, {{"role", std::string(name_of(config.role))}, {"release", config.release.version.text()}});
  add_health(out, health, peers.clock.wall_time());
  out.gauge("certificate_expiry_timestamp_seconds", "When the certificate expires. Its file is below the data folder.");
  for (const CertificateSummary& each :
       list_certificates(inputs.root, config.layout()).value_or(std::vector<CertificateSummary>{})) {
    out.sample(WallClock::to_time_t(each.not_after),
               {{"file", each.path.lexically_relative(config.layout().data_dir)}});
  }
  add_links(out, health.links);
  if (config.runs(Component::etcd)) add_etcd(out, inputs.root, config, peers.clock.wall_time());
  if (config.is_server()) {
    out.gauge("manifest_problems", "What is not applied of server/manifests, or is held back.")
        .sample(deploy_problems(inputs.root).size());
    if (const Condition* api = health.find("api"); api != nullptr && api->healthy())
      add_charts(out, peers, inputs.root, config, stop);
  }
  add_changes(out, inputs.stored, config_status_of(peers, sources, inputs));
  // One that hangs has taken its time already.
  if (!health.find("containerd")->unhealthy()) add_missing_images(out, inputs.root, config, stop);
  add_last_import(out, inputs.root, config);
  return out.text();
}

}  // namespace podstage
