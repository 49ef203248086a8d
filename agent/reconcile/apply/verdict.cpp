#include "reconcile/apply/verdict.h"

#include "reconcile/health/health.h"
#include "reconcile/health/host_conditions.h"
#include "reconcile/preview/admission.h"

namespace podstage {
namespace {

// To call a component unhealthy switches its rollback off, so one bad answer is not enough. And a request that runs
// out of time shows only that the machine is busy.
Result<bool> is_fine(const PassTools& tools, const std::function<Health()>& look) {
  constexpr int attempts = 3;
  for (int attempt = 1;; ++attempt) {
    const Health health = look();
    if (tools.context.stop.stop_requested()) return interrupted();
    if (health.healthy() || health.failure == ErrorKind::timed_out) return true;
    if (!health.failure || attempt == attempts) return false;
    TRY(tools.peers.clock.pause(std::chrono::seconds(1), tools.context.stop));
  }
}

bool new_etcd_was_reached(const Root& root, const DesiredNode& node) {
  const StaticPod* etcd = node.pods.find(Component::etcd);
  return etcd != nullptr && contains(read_file(root / etcd->manifest.path).value_or(""), etcd->image.qualified());
}

// Empty if nothing speaks against blaming the change.
std::string excuse_for(const PassTools& tools, const DesiredNode& node, const Baseline& baseline, const Fault& fault) {
  if (fault.component.empty()) return {};
  if (!has_item(baseline.guarded, fault.component)) return "it was not healthy before this change either";
  if (baseline.cold && !fault.exited) return "it may be waiting for other nodes";
  if (fault.source != Fault::Source::pod) return {};
  // An API server that was told a wrong etcd address fails too, but then etcd itself is fine.
  const StaticPod& pod = *std::ranges::find(node.pods.pods, fault.component, &StaticPod::name);
  if (PodView(tools.peers, tools.root(), node.config, tools.context.stop).dependency_serves(node.pods, pod)) return {};
  return fmt::format("{}, which it needs, is not working", dependency_of(node.pods, pod)->name);
}

}  // namespace

Result<Baseline> take_baseline(const PassTools& tools, const DesiredNode& node, const Changes& changes,
                               const StoredState& stored) {
  Baseline baseline{stored.state.trial.value_or(Strings{})};
  if (tools.context.mode == RolloutMode::files_only || !stored.current) return baseline;
  const NodeSpec& before = stored.current->spec;
  const NodeConfig config = before.config();
  const std::stop_token& stop = tools.context.stop;
  const UnitState::Phase kubelet = TRY(tools.peers.systemd->state(kubelet_unit)).phase;
  baseline.cold = kubelet != UnitState::Phase::running && kubelet != UnitState::Phase::exited;
  const auto guard = [&](const std::string& name, bool is_new, const std::function<Health()>& look) -> Result<> {
    if (has_item(baseline.guarded, name)) return {};
    if (baseline.cold ? stored.state.proven : is_new || TRY(is_fine(tools, look))) baseline.guarded.push_back(name);
    return {};
  };

  bool daemon_changes = false;
  for (const Daemon& daemon : node.spec.daemons) {
    if (changes.find(daemon.name) == nullptr) continue;
    daemon_changes = true;
    const Daemon* old = before.daemon(daemon.name);
    TRY(guard(daemon.name, old == nullptr,
              [&] { return daemon_health(tools.peers, tools.root(), config, *old, stop); }));
  }
  // As they run now: the change may move a pod's health endpoint.
  const StaticPods old_pods = render_pods(config, {});
  for (const StaticPod& pod : node.pods.pods) {
    if (changes.find(pod.name) == nullptr && (baseline.cold || !daemon_changes)) continue;
    const StaticPod* old = old_pods.find(pod.component);
    TRY(guard(pod.name, old == nullptr, [&] { return PodView(tools.peers, tools.root(), config, stop).health(*old); }));
  }
  return baseline;
}

Verdict judge(const PassTools& tools, const DesiredNode& node, const StoredState& stored, const Baseline& baseline,
              const Fault& fault) {
  using enum Verdict::Kind;
  // Other pods do not need this one's manifest, but they do need the files, the images and the daemons.
  const Verdict::Kind otherwise = fault.source == Fault::Source::pod ? go_on : stop;
  if (!stored.trial || !stored.current) return {otherwise, "going back to an earlier generation would not help"};
  if (std::string excuse = excuse_for(tools, node, baseline, fault); !excuse.empty())
    return {otherwise, std::move(excuse)};
  if (const auto barrier =
          rollback_barrier(node.spec, stored.current->spec, new_etcd_was_reached(tools.root(), node))) {
    return {stop, fmt::format("going back from {} is not safe", *barrier)};
  }
  return {roll_back};
}

Error explain(const PassTools& tools, const DesiredNode& node, const Fault& fault, const Changes& changes) {
  Error error = with_last_lines(fault.error, fault.last_lines);
  if (fault.component.empty()) return error;
  if (const auto cause = host_fault(tools.root(), node.config, tools.peers.clock.wall_time()))
    return with_cause(error, cause);
  const ComponentChange* change = changes.find(fault.component);
  error.remedy = "correct the cause, then reload";
  Strings texts;
  for (const Cause& cause :
       blame(change != nullptr && !change->causes.empty() ? change->causes : changes.causes, fault.last_lines)) {
    texts.push_back(cause.text());
    if (!error.origin) error.origin = cause.origin;
  }
  if (!texts.empty()) error.problem += "\n  cause: " + join(texts, "\n     or: ");
  return error;
}

}  // namespace podstage
