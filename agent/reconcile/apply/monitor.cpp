#include "reconcile/apply/monitor.h"

#include "base/log.h"
#include "base/secrets.h"
#include "cluster/objects.h"
#include "peers/systemd/units.h"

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

// Quick at first, when an answer is near; a long wait costs next to nothing.
Duration interval_after(Duration waited) { return std::clamp<Duration>(waited / 100, milliseconds(100), seconds(2)); }

Fault fault_of(const std::string& name, const Health& health, Duration limit, Strings last_lines) {
  const bool exited = health.phase == Health::Phase::exited;
  const std::string problem =
      exited ? fmt::format("{} failed: {}", name, health.detail)
             : fmt::format("{} is not healthy after {}: {}", name, format_duration(limit), health.detail);
  return {.component = name, .error = {.problem = problem}, .last_lines = std::move(last_lines), .exited = exited};
}

Strings journal_tail(const Daemon& daemon) { return mask_secrets(last_journal_lines(daemon.unit, shown_lines)); }

}  // namespace

Error with_last_lines(Error error, const Strings& last_lines) {
  constexpr std::size_t widest = 400;
  for (const std::string& line : last_lines) error.problem += "\n  | " + line.substr(0, widest);
  return error;
}

Result<Health> Monitor::poll(const std::function<Health()>& look, Duration hold, Duration limit) {
  const Stopwatch waited;
  Stopwatch healthy_for;
  for (;;) {
    Health health = look();
    if (!health.healthy()) healthy_for = {};
    const bool over = health.phase == Health::Phase::exited || waited.elapsed() > limit;
    if (stop_.stop_requested()) return interrupted();
    if (over || (health.healthy() && healthy_for.elapsed() >= hold)) return health;
    TRY(pause_for(interval_after(waited.elapsed()), stop_));
  }
}

MaybeFault Monitor::verify(const Daemon& daemon, Duration hold) {
  log::status(fmt::format("waiting for {}", daemon.name));
  const auto look = [&] {
    const auto unit = unit_state(daemon.unit);
    const bool restarted = unit && unit->restarts > 0 && unit->phase != UnitState::Phase::exited;
    return restarted ? Health{Health::Phase::exited, "it keeps exiting"} : daemon_health(node_.config, daemon, stop_);
  };
  const Health health = TRY(poll(look, hold, daemon_limit));
  if (health.healthy()) return std::nullopt;
  return fault_of(daemon.name, health, daemon_limit, journal_tail(daemon));
}

MaybeFault Monitor::verify(const StaticPod& pod, WallClock::time_point changed, Duration hold) {
  log::status(fmt::format("waiting for {}", pod.name));
  const auto look = [&] {
    const PodView view(root_, node_.config, stop_);
    remove_stale(view, pod.name, pod.uid);
    Health health = view.health(pod, pod.uid);
    // A uid comes back with its manifest, and finds the containers of its earlier life.
    if (health.phase == Health::Phase::exited && health.container->created < changed) {
      health.phase = Health::Phase::absent;
    }
    return health;
  };
  const Health health = TRY(poll(look, hold, pod_limit));
  if (health.healthy()) {
    note_healthy(pod.name);
    return std::nullopt;
  }
  const PodView view(root_, node_.config, stop_);
  return fault_of(pod.name, health, pod_limit,
                  health.container ? view.last_lines(*health.container, shown_lines) : Strings{});
}

Result<> Monitor::await(std::vector<const StaticPod*> pods) {
  for (const Stopwatch waited; !pods.empty();) {
    const PodView view(root_, node_.config, stop_);
    Strings names;
    std::erase_if(pods, [&](const StaticPod* pod) {
      const auto manifest = read_file(root_ / pod->manifest.path);
      if (!manifest) return true;
      const std::string uid = manifest_uid(*manifest);
      if (uid.empty()) return true;  // Written by hand; the kubelet makes up a uid.
      remove_stale(view, pod->name, uid);
      const Health health = view.health(*pod, uid);
      health.healthy() ? note_healthy(pod->name) : note_waiting(view, *pod, health);
      if (!health.healthy()) names.push_back(pod->name);
      return health.healthy();
    });
    if (pods.empty()) break;
    log::status("waiting for " + join(names, ", "));  // Each time, as an import's progress may have replaced it.
    TRY(pause_for(interval_after(waited.elapsed()), stop_));
  }
  return {};
}

Result<> Monitor::await_cloud_controller_rights() {
  for (const Stopwatch waited;;) {
    const auto rights = check_cloud_controller_rights(root_, node_.config, stop_);
    if (rights) return {};
    if (waited.elapsed() > worth_mentioning && said_.insert("rights").second) {
      log::warning(event::waiting, in_context("waiting for the cloud controller's rights", rights).error());
    }
    TRY(pause_for(interval_after(waited.elapsed()), stop_));
  }
}

Result<> Monitor::await_end(const std::string& name) {
  const auto look = [&] {
    const PodView view(root_, node_.config, stop_);
    remove_stale(view, name, "");
    return Health{view.stale_sandboxes(name, "").empty() ? Health::Phase::exited : Health::Phase::running};
  };
  TRY(poll(look, {}, daemon_limit));
  return {};
}

void Monitor::remove_stale(const PodView& view, const std::string& name, const std::string& uid) {
  for (const Sandbox& sandbox : view.stale_sandboxes(name, uid)) {
    if (stale_since_[sandbox.id].elapsed() < stale_grace) continue;
    const auto removed = remove_sandbox(*view.containerd(), sandbox.id);
    log::debug(removed ? fmt::format("removed the old sandbox of {}", name) : describe(removed.error()));
  }
}

void Monitor::note_healthy(const std::string& name) {
  const auto started = started_.extract(name);
  if (started.empty()) return;
  log::info(event::pod_healthy, fmt::format("{} is healthy after {}", name, started.mapped().text()),
            {.component = name});
}

// The cause may lie below the pod, so a daemon that is down is named in its place.
void Monitor::note_waiting(const PodView& view, const StaticPod& pod, const Health& health) {
  const std::string& name = pod.name;
  if (health.phase == Health::Phase::exited && WallClock::now() - health.container->created < created_.elapsed()) {
    // After a reboot the kubelet starts all pods at once, and those that came before their dependency exit.
    const auto started = started_.find(name);
    const bool too_early = started == started_.end() && created_.elapsed() < daemon_limit;
    if (too_early && dependency_of(node_.pods, pod) != nullptr) return;
    if (!said_.insert("exit of " + name).second) return;
    const Error error{.problem = fmt::format("{} failed: {}", name, health.detail),
                      .remedy = "correct the cause, and podstage takes it up; `podstage doctor` may tell more"};
    log::warning(event::pod_unhealthy, with_last_lines(error, view.last_lines(*health.container, shown_lines)),
                 {.component = name});
    return;
  }
  const auto started = started_.find(name);
  const Stopwatch& waited = started != started_.end() ? started->second : created_;
  if (waited.elapsed() < worth_mentioning || !said_.insert("wait for " + name).second) return;
  for (const Daemon& daemon : node_.spec.daemons) {
    const Health below = daemon_health(node_.config, daemon, stop_);
    if (below.healthy()) continue;
    const Error error{.problem = fmt::format("waiting for {}: {}", daemon.name, below.detail),
                      .remedy = fmt::format("see `journalctl -u {}`", daemon.unit)};
    if (said_.insert("wait for " + daemon.name).second) {
      log::warning(event::waiting, with_last_lines(error, journal_tail(daemon)), {.component = daemon.name});
    }
    return;
  }
  log::info(event::waiting, fmt::format("waiting for {}: {}", name, health.detail), {.component = name});
}

}  // namespace podstage
