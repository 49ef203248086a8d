#include "reconcile/health/node_health.h"

#include <future>

#include "base/secrets.h"
#include "reconcile/health/cluster_conditions.h"
#include "reconcile/health/host_conditions.h"

namespace podstage {
namespace {

constexpr std::size_t quoted_lines = 8;
constexpr std::string_view no_program_runs = "no program runs under --root";

std::string unit_of(const std::string& daemon) { return fmt::format("podstage-{}.service", daemon); }

Condition program_condition(const std::string& name, Condition::Kind kind, const Health& health, std::string remedy) {
  Condition condition{name, kind};
  if (health.failure == ErrorKind::interrupted) {
    condition = Condition::unknown(name, kind, "it has not answered yet");
  } else if (!health.healthy()) {
    const unsigned restarts = health.container ? health.container->attempt : health.unit.restarts;
    condition =
        Condition::of(name, kind,
                      fail(fmt::format("{} is not healthy{}: {}", name,
                                       restarts > 0 ? ", after " + counted(restarts, "restart") : "", health.detail),
                           std::move(remedy)));
  }
  condition.health = health;
  return condition;
}

class HealthCheck {
 public:
  HealthCheck(const Peers& peers, const Root& root, const HealthSubject& subject, const std::stop_token& stop)
      : peers_(peers), root_(root), subject_(subject), stop_(stop) {}

  [[nodiscard]] Conditions daemon(const std::string& name) const {
    constexpr auto kind = Condition::Kind::daemon;
    if (peers_.systemd == nullptr) return {Condition::unknown(name, kind, no_program_runs)};
    const Generation* generation = subject_.stored.newest();
    const Daemon* own = generation != nullptr ? generation->spec.daemon(name) : nullptr;
    if (own == nullptr) {
      const Daemon other{.name = name, .unit = unit_of(name)};
      return {program_condition(name, kind, answer_of(peers_, root_, config_, other, stop_),
                                "start the service that runs it, or look at that service's log")};
    }
    const Health health = daemon_health(peers_, root_, config_, *own, stop_);
    if (health.phase == Health::Phase::absent && health.failure) return {Condition::unknown(name, kind, health.detail)};
    const bool is_stopped = health.unit.phase == UnitState::Phase::stopped;
    return {program_condition(name, kind, health,
                              is_stopped ? fmt::format("start it with `systemctl start {}`", own->unit)
                                         : fmt::format("see `journalctl -eu {}`", own->unit))};
  }

  [[nodiscard]] Conditions pod(const PodView& view, const StaticPod& pod) const {
    Condition condition = pod_alone(view, pod);
    if (pod.component != Component::etcd || pod.health_url.empty()) return {condition};
    Condition alarms = Condition::unknown("etcd-alarms", Condition::Kind::cluster, "etcd does not answer");
    const bool answers = condition.healthy() || condition.health.failure == ErrorKind::refused;
    if (!answers) return {alarms, condition};
    // etcd looks at its alarms first, so any other complaint means that it has none.
    const Result<> served = view.ask(quorum_url(pod));
    if (!served && contains(served.error().problem, "ALARM")) {
      alarms = Condition::of(alarms.name, alarms.kind, fail(alarm_error(served.error().problem)));
    } else if (served || served.error().kind == ErrorKind::refused) {
      alarms = {alarms.name, alarms.kind};
    }
    if (!served && condition.healthy()) {
      Health health = condition.health;
      health.phase = Health::Phase::running;
      health.detail = "it cannot serve a read: " + served.error().problem;
      health.failure = served.error().kind;
      condition = program_condition(pod.name, condition.kind, health,
                                    "check that more than half of the servers run, and reach each other on port 2380");
    }
    return {alarms, condition};
  }

  [[nodiscard]] Conditions cluster() const {
    if (peers_.systemd != nullptr) return cluster_conditions(peers_, root_, config_, stop_);
    return {Condition::unknown("api", Condition::Kind::cluster, no_program_runs),
            Condition::unknown("node", Condition::Kind::cluster, no_program_runs)};
  }

 private:
  [[nodiscard]] Condition pod_alone(const PodView& view, const StaticPod& pod) const {
    constexpr auto kind = Condition::Kind::pod;
    if (!view.listed()) return Condition::unknown(pod.name, kind, "containerd does not answer");
    const Health health = view.health(pod);
    if (peers_.systemd == nullptr && view.listed()->containers.empty())
      return Condition::unknown(pod.name, kind, no_program_runs);
    if (health.container) return program_condition(pod.name, kind, health, pod_remedy(pod.name));
    return program_condition(pod.name, kind, health,
                             path_exists(root_ / pod.manifest.path)
                                 ? "look for its name in the kubelet's log"
                                 : "put the manifest back, or reload to have it written");
  }

  static Error alarm_error(const std::string& answer) {
    if (contains(answer, "NOSPACE")) {
      return {.problem = "etcd has the alarm NOSPACE: its database has reached its quota, and it accepts no write",
              .remedy =
                  "raise quota-backend-bytes in etcd-arg, and run `podstage reload --ignore-quorum` on one server "
                  "after the other; podstage then clears the alarm"};
    }
    return {.problem = "etcd has an alarm: " + answer,
            .remedy = "`etcdctl alarm list` names the member; replace a corrupt one, or restore a snapshot"};
  }

  const Peers& peers_;
  const Root& root_;
  const HealthSubject& subject_;
  const NodeConfig& config_ = subject_.config;
  const std::stop_token& stop_;
};

// What a condition rests on, the likeliest cause first.
Strings causes_of(const Condition& condition) {
  static const std::map<std::string, Strings> causes{
      {"containerd", {"disk"}},
      {"kubelet", {"disk", "containerd"}},
      {"etcd", {"etcd-disk", "etcd-member", "etcd-alarms", "address", "certificates", "disk", "kubelet"}},
      {"kube-apiserver", {"etcd", "address", "certificates", "disk", "kubelet"}},
      {"api", {"kube-apiserver", "etcd", "link", "address", "certificates"}},
      {"tunnel", {"link", "supervisor", "address", "certificates"}},
      {"node", {"address", "disk", "containerd", "kubelet"}},
  };
  if (const auto found = causes.find(condition.name); found != causes.end()) return found->second;
  return condition.kind == Condition::Kind::pod ? Strings{"kube-apiserver", "api", "certificates", "disk", "kubelet"}
                                                : Strings{};
}

const Condition* root_cause(const NodeHealth& health, const Condition& condition) {
  for (const std::string& name : causes_of(condition)) {
    const Condition* cause = health.find(name);
    if (cause == nullptr || !cause->unhealthy()) continue;
    // A stopped kubelet ends no pod, and only keeps one from starting again.
    if (name == "kubelet" && condition.health.phase == Health::Phase::running) continue;
    const Condition* deeper = root_cause(health, *cause);
    return deeper != nullptr ? deeper : cause;
  }
  return nullptr;
}

}  // namespace

HealthSubject subject_of(const StoredState& stored, const NodeConfig& files) {
  const NodeConfig config = stored.newest() != nullptr ? stored.newest()->spec.config() : files;
  return {config, render_pods(config, {}), stored};
}

Condition::State NodeHealth::state() const {
  return conditions.empty() ? Condition::State::unknown : std::ranges::max(conditions, {}, &Condition::state).state;
}

const Condition* NodeHealth::find(std::string_view name) const {
  const auto found = std::ranges::find(conditions, name, &Condition::name);
  return found != conditions.end() ? &*found : nullptr;
}

std::string NodeHealth::summary() const {
  Strings names;
  for (const Condition& condition : conditions) {
    if (!condition.healthy() && condition.state == state()) names.push_back(condition.name);
  }
  return fmt::format("{}{}{}", name_of(state()), names.empty() ? "" : ": ", join(names, ", "));
}

NodeHealth check_health(const Peers& peers, const Root& root, const HealthSubject& subject,
                        const std::stop_token& stop) {
  const HealthCheck check(peers, root, subject, stop);
  std::optional<PodView> view;
  std::vector<std::future<Conditions>> coming;
  const auto ask = [&](auto work) { return std::async(std::launch::async, std::move(work)); };
  Strings daemons{"containerd", "kubelet"};
  const Strings helpers = helpers_of(subject.stored);
  daemons.insert(daemons.end(), helpers.begin(), helpers.end());
  for (const std::string& name : daemons) coming.push_back(ask([&check, name] { return check.daemon(name); }));
  auto links = std::async(std::launch::async, [&] { return ask_links(peers, root, helpers, stop); });
  auto cluster = ask([&] { return check.cluster(); });
  view.emplace(peers, root, subject.config, stop);
  for (const StaticPod& pod : subject.pods.pods) coming.push_back(ask([&] { return check.pod(*view, pod); }));
  coming.push_back(std::move(cluster));

  NodeHealth health{host_conditions(root, subject.config, subject.stored, peers.clock.wall_time())};
  for (auto& future : coming) std::ranges::move(future.get(), std::back_inserter(health.conditions));
  health.links = links.get();
  if (has_item(helpers, link_name)) health.conditions.push_back(tunnel_condition(health.links));
  for (Condition& condition : health.conditions) {
    if (!condition.unhealthy()) continue;
    condition.last_lines = last_lines_of(peers, root, subject, condition);
    if (const Condition* cause = root_cause(health, condition)) {
      condition.cause = cause->name;
      condition.finding.remedy = "first correct this: " + cause->finding.problem;
    }
  }
  return health;
}

// Without a stop token, so that a program can still be quoted when time is up.
Strings last_lines_of(const Peers& peers, const Root& root, const HealthSubject& subject, const Condition& condition) {
  if (const auto& container = condition.health.container) {
    const auto status = peers.cri.status(root / subject.config.runtime_socket(), container->id, {});
    return status ? last_log_lines(root / status->log_path, quoted_lines) : Strings{};
  }
  if (condition.kind != Condition::Kind::daemon || peers.systemd == nullptr) return {};
  return mask_secrets(peers.systemd->last_lines(unit_of(condition.name), condition.health.unit.pid, quoted_lines));
}

std::string pod_remedy(const std::string& pod) {
  return fmt::format("correct what its last lines name; the whole log is in /var/log/pods/kube-system_{}-*", pod);
}

}  // namespace podstage
