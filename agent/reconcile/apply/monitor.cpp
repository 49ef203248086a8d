#include "reconcile/apply/monitor.h"

#include "base/secrets.h"
#include "node/etcd/data.h"
#include "reconcile/health/host_conditions.h"

namespace podstage {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr seconds pod_limit{250};  // What the manifests' startup probes allow.
constexpr seconds daemon_limit{60};
// The kubelet has sent SIGTERM by then. While the API server is down it may never finish the job.
constexpr seconds stale_grace{5};
constexpr seconds worth_mentioning{20};
constexpr std::size_t shown_lines = 8;

StepResult fault_of(Fault::Source source, const std::string& name, const Health& health, Duration limit,
                    Strings last_lines) {
  const bool exited = health.phase == Health::Phase::exited;
  Fault fault(
      {.problem = exited ? fmt::format("{} failed: {}", name, health.detail)
                         : fmt::format("{} is not healthy after {}: {}", name, format_duration(limit), health.detail)},
      source, name);
  fault.last_lines = std::move(last_lines);
  fault.exited = exited;
  return tl::unexpected(std::move(fault));
}

}  // namespace

// Short at first, when an answer is near; a long wait costs next to nothing.
Result<> Monitor::pause_since(const Moment& began) const {
  return tools_.peers.clock.pause(std::clamp<Duration>(since(began) / 100, milliseconds(100), seconds(2)),
                                  tools_.context.stop);
}

std::optional<Error> Monitor::fault_of_host() const { return host_fault(tools_.root(), node_.config, now().wall); }

Health Monitor::health_of(const Daemon& daemon) const {
  return daemon_health(tools_.peers, tools_.root(), node_.config, daemon, tools_.context.stop);
}

Strings Monitor::last_lines_of(const Daemon& daemon) const {
  return mask_secrets(tools_.peers.systemd->last_lines(daemon.unit, /*process=*/0, shown_lines));
}

Result<Health> Monitor::poll(const std::function<Health()>& look, Duration stable_for, Duration limit) {
  const Moment began = now();
  for (Moment healthy_since = began;;) {
    Health health = look();
    if (!health.healthy()) healthy_since = now();
    const bool over = health.phase == Health::Phase::exited || since(began) > limit;
    if (tools_.context.stop.stop_requested()) return interrupted();
    if (over || (health.healthy() && since(healthy_since) >= stable_for)) return health;
    TRY(pause_since(began));
  }
}

StepResult Monitor::check(const Daemon& daemon, Duration stable_for) {
  tools_.reporter().progress({"waiting for " + daemon.name});
  const auto look = [&] {
    const auto unit = tools_.peers.systemd->state(daemon.unit);
    const bool restarted = unit && unit->restarts > 0 && unit->phase != UnitState::Phase::exited;
    return restarted ? Health{Health::Phase::exited, "it keeps exiting"} : health_of(daemon);
  };
  const Health health = TRY(poll(look, stable_for, daemon_limit));
  if (health.healthy()) return {};
  return fault_of(Fault::Source::daemon, daemon.name, health, daemon_limit, last_lines_of(daemon));
}

StepResult Monitor::check(const StaticPod& pod, Duration stable_for) {
  tools_.reporter().progress({"waiting for " + pod.name});
  const WallClock::time_point changed = started_.contains(pod.name) ? started_[pod.name].wall : now().wall;
  const auto look = [&] {
    const PodView pods = view();
    remove_stale(pods, pod.name, pod.uid, stale_grace);
    Health health = pods.health(pod, pod.uid);
    // After a rollback the pod has an old uid again, and the containers that exited under it then are still listed.
    if (health.phase == Health::Phase::exited && health.container->created < changed)
      health.phase = Health::Phase::absent;
    return health;
  };
  const Health health = TRY(poll(look, stable_for, pod_limit));
  if (health.healthy()) {
    note_healthy(pod.name);
    return {};
  }
  return fault_of(Fault::Source::pod, pod.name, health, pod_limit,
                  health.container ? view().last_lines(*health.container, shown_lines) : Strings{});
}

Result<> Monitor::await(const std::vector<const StaticPod*>& pods) {
  Strings told;
  for (const Moment began = now();;) {
    const PodView seen = view();
    Strings names;
    // All of them each time: one that was healthy may have exited while the API server was away.
    for (const StaticPod* pod : pods) {
      const std::string uid = manifest_uid(read_file(tools_.root() / pod->manifest.path).value_or(""));
      if (uid.empty()) continue;  // Moved away, or written by hand; the kubelet then makes up a uid.
      remove_stale(seen, pod->name, uid, stale_grace);
      const Health health = seen.health(*pod, uid);
      health.healthy() ? note_healthy(pod->name) : note_waiting(seen, *pod, health);
      if (!health.healthy()) names.push_back(pod->name);
    }
    if (names.empty()) return {};
    if (std::exchange(told, names) != names) tools_.reporter().progress({"waiting for " + join(names, ", ")});
    TRY(pause_since(began));
  }
}

Result<> Monitor::await_cloud_controller_rights() {
  for (const Moment began = now();;) {
    const auto rights = check_cloud_controller_rights(tools_.peers, tools_.root(), node_.config, tools_.context.stop);
    if (rights) return {};
    if (since(began) > worth_mentioning && said_.insert("rights").second) {
      tools_.reporter().warning(event::waiting,
                                in_context("waiting for the cloud controller's rights", rights).error());
    }
    TRY(pause_since(began));
  }
}

Result<> Monitor::await_end(const std::string& name, const std::string& successor) {
  const auto look = [&] {
    const PodView pods = view();
    if (!pods.listed()) return Health{.detail = pods.listed().error().problem};
    remove_stale(pods, name, successor, stale_grace);
    return Health{pods.stale_sandboxes(name, successor).empty() ? Health::Phase::exited : Health::Phase::running,
                  "it still runs"};
  };
  const Health health = TRY(poll(look, {}, daemon_limit));
  if (health.phase == Health::Phase::exited) return {};
  return fail(ErrorKind::timed_out,
              fmt::format("{} has not stopped within {}: {}", name, format_duration(daemon_limit), health.detail),
              "look at containerd's log, then reload");
}

void Monitor::end_old(const StaticPod& pod) { remove_stale(view(), pod.name, pod.uid, {}); }

void Monitor::remove_stale(const PodView& pods, const std::string& name, const std::string& uid, Duration grace) {
  for (const Sandbox& sandbox : pods.stale_sandboxes(name, uid)) {
    if (since(stale_since_.try_emplace(sandbox.id, now()).first->second) < grace) continue;
    const auto removed =
        tools_.peers.cri.remove(tools_.root() / node_.config.runtime_socket(), sandbox.id, tools_.context.stop);
    tools_.reporter().debug(removed ? fmt::format("removed the old sandbox of {}", name) : describe(removed.error()));
  }
}

void Monitor::note_healthy(const std::string& name) {
  // A first boot may wait for another pod for ever, while the cluster is in use. The commit tries again.
  if (name == name_of(Component::etcd)) std::ignore = remember_etcd_data(tools_.root(), node_.config.layout());
  const auto started = started_.extract(name);
  if (started.empty()) return;
  tools_.reporter().info(event::pod_healthy,
                         fmt::format("{} is healthy after {}", name, format_duration(since(started.mapped()))),
                         {.component = name});
}

// If containerd or the kubelet is down, that is the cause, and it is named in place of the pod.
void Monitor::note_waiting(const PodView& pods, const StaticPod& pod, const Health& health) {
  const Reporter& reporter = tools_.reporter();
  const std::string& name = pod.name;
  const auto started = started_.find(name);
  // One from the future is of a boot before the clock was set back.
  if (health.phase == Health::Phase::exited && health.container->created > created_.wall &&
      health.container->created <= now().wall) {
    // After a reboot the kubelet starts all pods at once, and those that came before their dependency exit.
    const bool too_early = started == started_.end() && since(created_) < daemon_limit;
    if (too_early && dependency_of(node_.pods, pod) != nullptr) return;
    if (!said_.insert("exit of " + name).second) return;
    const Error error{.problem = fmt::format("{} failed: {}", name, health.detail),
                      .remedy = "correct the cause, and podstage continues by itself; `podstage doctor` may show more"};
    return reporter.warning(
        event::pod_unhealthy,
        with_cause(with_last_lines(error, pods.last_lines(*health.container, shown_lines)), fault_of_host()),
        {.component = name});
  }
  if (since(started != started_.end() ? started->second : created_) < worth_mentioning) return;
  if (!said_.insert("wait for " + name).second) return;
  if (const auto cause = fault_of_host()) {
    const Error error = with_cause({.problem = fmt::format("waiting for {}: {}", name, health.detail)}, cause);
    if (said_.insert(cause->problem).second) reporter.warning(event::waiting, error, {.component = name});
    return;
  }
  for (const Daemon& daemon : node_.spec.daemons) {
    const Health below = health_of(daemon);
    if (below.healthy() || daemon.unit == supervisor_unit) continue;
    const Error error{.problem = fmt::format("waiting for {}: {}", daemon.name, below.detail),
                      .remedy = fmt::format("see `journalctl -u {}`", daemon.unit)};
    if (said_.insert("wait for " + daemon.name).second) {
      reporter.warning(event::waiting, with_last_lines(error, last_lines_of(daemon)), {.component = daemon.name});
    }
    return;
  }
  reporter.info(event::waiting, fmt::format("waiting for {}: {}", name, health.detail), {.component = name});
}

}  // namespace podstage
