// "A control-plane pod keeps restarting." Answered without the API server.
#include <algorithm>

#include "base/yaml/yaml.h"
#include "doctor/checks.h"
#include "reconcile/health/health.h"

namespace podstage {
namespace {

constexpr std::size_t log_lines_shown = 5;
// The kubelet's back-off, too, ends once a container has run for this long.
constexpr std::chrono::minutes settled_after{10};
constexpr unsigned flapping_from = 3;  // Reboots and a first start may each cost a restart.

// "namespace/name", or why the kubelet cannot use the file.
Result<std::string> pod_defined_in(const Root& root, const fs::path& file) {
  const auto documents = TRY(parse_yaml(TRY(read_file(root / file)), file));
  const YamlNode* metadata = documents.empty() ? nullptr : documents.front().find("metadata");
  if (metadata == nullptr || metadata->find("name") == nullptr) return fail_at({file}, "it defines no pod");
  const YamlNode* space = metadata->find("namespace");
  return fmt::format("{}/{}", space != nullptr ? space->text : "default", metadata->find("name")->text);
}

// For when containerd cannot be asked: the kubelet names each log after the restart count.
Result<> read_pod_logs(const DoctorContext& context, const StaticPod& pod, CheckResult& result) {
  const fs::path logs = "/var/log/pods";
  const std::string uid = manifest_uid(TRY(read_file(context.root() / pod.manifest.path)));
  for (const std::string& folder : TRY(list_directory(context.root() / logs))) {
    if (!folder.starts_with(fmt::format("kube-system_{}-", pod.name)) || !folder.ends_with("_" + uid)) continue;
    unsigned restarts = 0;
    for (const std::string& name : TRY(list_directory(context.root() / (logs / folder / pod.name)))) {
      restarts = std::max(restarts, parse_integer<unsigned>(fs::path(name).stem().native()).value_or(0));
    }
    if (restarts == 0) continue;
    const fs::path log = logs / folder / pod.name / fmt::format("{}.log", restarts);
    result.warn({.problem = fmt::format("{} has had {}, by its logs", pod.name, counted(restarts, "restart")),
                 .remedy = pod_remedy(pod.name)},
                last_log_lines(context.root() / log, log_lines_shown));
  }
  return {};
}

// The instance before `newest`, if neither has lasted.
std::optional<Container> short_lived_before(const Container& newest, const std::vector<Container>& containers) {
  const auto before = std::ranges::find_if(containers, [&](const Container& one) {
    return one.pod_uid == newest.pod_uid && one.name == newest.name && one.attempt + 1 == newest.attempt;
  });
  const bool flaps = before != containers.end() && newest.attempt >= flapping_from &&
                     newest.created - before->created < settled_after &&
                     WallClock::now() - newest.created < settled_after;
  return flaps ? std::optional{*before} : std::nullopt;
}

// A pod that is healthy at this moment may still be dying every minute.
void judge_restarts(const PodView& view, const StaticPod& pod, const Container& container, CheckResult& result) {
  const std::string restarts = counted(container.attempt, "restart");
  if (const auto before = short_lived_before(container, view.listed()->containers)) {
    result.warn(
        {.problem = fmt::format("{} keeps restarting: {} so far", pod.name, restarts), .remedy = pod_remedy(pod.name)},
        view.last_lines(*before, log_lines_shown));
  } else if (container.attempt > 0) {
    result.facts.push_back(fmt::format("{} has had {}", pod.name, restarts));
  }
}

}  // namespace

Result<CheckResult> examine_manifests(const DoctorContext& context) {
  const fs::path folder = context.layout().pod_manifests();
  Strings names = TRY(list_directory(context.root() / folder));
  // The kubelet reads every other file, whatever its suffix.
  std::erase_if(names, [&](const std::string& name) {
    const auto status = stat_path(context.root() / (folder / name));
    return name.starts_with('.') || !status || !S_ISREG(status->st_mode);
  });
  // A copy has a longer name than its original, as a rule.
  std::ranges::stable_sort(names, {}, &std::string::size);
  CheckResult result{.summary = fmt::format("{}, each for a pod of its own", counted(names.size(), "file"))};
  std::map<std::string, std::string> definers;
  for (const Component component : all_components) {
    const std::string name = fmt::format("{}.yaml", name_of(component));
    if (has_item(names, name)) definers.emplace(fmt::format("kube-system/{}", name_of(component)), name);
  }
  for (const std::string& name : names) {
    const auto pod = pod_defined_in(context.root(), folder / name);
    if (!pod) {
      result.warn({pod.error().origin, pod.error().problem, fmt::format("fix it, or move it out of {}", folder)});
    } else if (const std::string& first = definers.emplace(*pod, name).first->second; first != name) {
      result.fault({Origin{folder / name},
                    fmt::format("it defines the same pod as {} ({}), and the kubelet may run either", first, *pod),
                    fmt::format("move it out of {}", folder)});
    }
  }
  return result;
}

Result<CheckResult> examine_pods(const DoctorContext& context) {
  if (!context.has_started && !path_exists(context.root() / context.layout().pod_manifests())) {
    return skipped("the node has never started");
  }
  const std::vector<StaticPod>& pods = context.subject.pods.pods;
  HostPeers peers(context.root());
  const PodView view(peers.get(), context.root(), context.subject.config, context.stop);
  const NodeHealth health = context.health();
  CheckResult result{.summary = fmt::format("{} healthy", counted(pods.size(), "static pod"))};
  const bool by_logs = !view.listed() || (view.listed()->containers.empty() && !context.root().is_host());
  if (by_logs) result = skipped(view.listed() ? "no kubelet runs under --root" : "containerd does not answer");
  if (by_logs && context.root().is_host()) {
    result.findings.push_back({Verdict::unknown, {.problem = result.summary, .remedy = "correct that first"}});
  }
  for (const StaticPod& pod : pods) {
    const Condition& condition = *health.find(pod.name);
    if (!by_logs) {
      add_condition(context, pod.name, result);
      if (condition.healthy()) judge_restarts(view, pod, *condition.health.container, result);
    } else if (path_exists(context.root() / pod.manifest.path)) {
      TRY(read_pod_logs(context, pod, result));
    } else {
      result.warn({Origin{pod.manifest.path}, fmt::format("{} has no manifest", pod.name),
                   fmt::format("unless it was moved away on purpose, restart {}", context.unit())});
    }
  }
  return result;
}

}  // namespace podstage
