#include "reconcile/apply/rollout.h"

#include "base/log.h"
#include "images/runtime/runtimes.h"
#include "node/system/host_setup.h"
#include "peers/systemd/units.h"
#include "reconcile/apply/parking.h"

namespace podstage {

Rollout::Rollout(Root root, const DesiredNode& node, const Plan& plan, Manner manner, Strings guarded,
                 ImageStager& stager, std::stop_token stop)
    : root_(std::move(root)),
      node_(node),
      plan_(plan),
      manner_(manner),
      guarded_(std::move(guarded)),
      stager_(stager),
      stop_(std::move(stop)),
      monitor_(root_, node, stop_) {}

MaybeFault Rollout::run() {
  TRY(write_shared_files());
  if (const Daemon* containerd = node_.spec.daemon("containerd")) {
    if (auto fault = TRY(change_daemon(*containerd))) return fault;
  }
  stager_.containerd_is_up();
  if (manner_.live && node_.credentials.waiting) return std::nullopt;  // The kubelet could only fail.
  if (auto fault = TRY(require_images())) return fault;
  if (auto fault = TRY(change_kubelet(*node_.spec.daemon("kubelet")))) return fault;

  TRY(remove_disabled_pods());
  MaybeFault outcome = change_pods();
  TRY(unpark_api_server(root_, node_.config.layout()));
  return outcome;
}

MaybeFault Rollout::change_pods() {
  std::optional<Fault> unguarded_fault;
  for (const StaticPod& pod : node_.pods.pods) {
    auto fault = TRY(change_pod(pod));
    if (fault && has_item(guarded_, pod.name)) return fault;
    if (!unguarded_fault) unguarded_fault = std::move(fault);
  }
  return unguarded_fault;
}

Result<> Rollout::await_pods() {
  std::vector<const StaticPod*> pods;
  for (const StaticPod& pod : node_.pods.pods) pods.push_back(&pod);
  return monitor_.await(std::move(pods));
}

Result<> Rollout::write_shared_files() {
  const NodeConfig& config = node_.config;
  if (config.host.node_id_file) TRY(ensure_file(root_, *config.host.node_id_file));
  TRY(write_credentials(root_, config.layout(), node_.credentials));
  if (const Strings& issued = node_.credentials.issued; !issued.empty()) {
    constexpr std::size_t most_named = 4;
    log::info(event::certificates_issued,
              "issued " + (issued.size() > most_named ? counted(issued.size(), "certificate") : join(issued, ", ")));
  }
  TRY(set_up_folders(root_, config));
  if (!manner_.renews_only) {
    for (const ManagedFile& file : node_.pods.side_files) TRY(ensure_file(root_, file));
  }
  if (manner_.live && (manner_.booting || plan_.new_spec)) {
    for (const Error& warning : set_up_kernel(root_, config)) log::warning(event::none, warning);
  }
  TRY(Runtimes(root_, config.layout()).activate(config.runtime_id()));
  return {};
}

// Some programs answer their probe and then give up on a setting, so a change is watched for a moment longer.
Duration Rollout::hold(const std::string& component) const {
  return std::chrono::seconds(has_item(guarded_, component) && plan_.new_spec ? 3 : 0);
}

MaybeFault Rollout::change_daemon(const Daemon& daemon) {
  const Stopwatch took;
  TRY(write_daemon_files(root_, daemon));
  if (!manner_.live || !TRY(ensure_running(daemon, stop_))) return std::nullopt;
  // While booting, the first pod shows whether the kubelet works, and need not wait for it.
  if (!manner_.booting || has_item(guarded_, daemon.name) || daemon.unit == containerd_unit) {
    if (auto fault = TRY(monitor_.verify(daemon, hold(daemon.name)))) return fault;
  }
  log::info(event::daemon_started, fmt::format("started {} in {}", daemon.name, took.text()),
            {.component = daemon.name});
  return std::nullopt;
}

// A kubelet lets go of a pod only once it has heard from the API server, and holds the successor back until then.
MaybeFault Rollout::change_kubelet(const Daemon& kubelet) {
  if (!manner_.live || std::ranges::none_of(node_.pods.pods, std::bind_front(&Rollout::is_replaced, this))) {
    return change_daemon(kubelet);
  }
  const bool starts = !TRY(is_current(kubelet));
  const StaticPod* api = node_.pods.find(Component::kube_apiserver);
  kubelet_lacks_api_ =
      (starts || manner_.booting) && api != nullptr && !PodView(root_, node_.config, stop_).health(*api).healthy();
  if (auto fault = TRY(change_daemon(kubelet))) return fault;
  if (!starts || kubelet_lacks_api_ || hold(kubelet.name) > Duration{}) return std::nullopt;
  return monitor_.verify(kubelet, std::chrono::seconds(3));  // It does not tell when it has heard.
}

// No running pod is replaced until the images of all that change are there.
MaybeFault Rollout::require_images() {
  if (!manner_.live || (manner_.booting && guarded_.empty())) return std::nullopt;
  std::vector<Reference> images;
  for (const StaticPod& pod : node_.pods.pods) {
    if (plan_.find(pod.name) != nullptr && !is_left_alone(pod)) images.push_back(pod.image);
  }
  if (!images.empty() || plan_.find("containerd") != nullptr) images.push_back(node_.config.pause_image());
  for (const Reference& image : images) {
    const auto present = stager_.wait_for_image(image, /*patient=*/false, stop_);
    if (stop_.stop_requested()) return interrupted();
    if (!present) return Fault{.error = present.error()};
  }
  return std::nullopt;
}

Result<> Rollout::remove_disabled_pods() {
  if (manner_.renews_only) return {};
  for (const fs::path& path : node_.pods.obsolete) TRY(remove_path(root_.entry(path)));
  for (const ComponentChange& change : plan_.components) {
    if (change.action != Action::stop) continue;
    log::info(event::pod_written, fmt::format("removed {}.yaml", change.name), {.component = change.name});
    if (manner_.live) TRY(monitor_.await_end(change.name));
  }
  return {};
}

bool Rollout::is_left_alone(const StaticPod& pod) const {
  const ComponentChange* change = plan_.find(pod.name);
  if (change == nullptr) return manner_.renews_only;
  if (change->drifted) return !manner_.restores_drift;
  const auto is_renewal = [](const Cause& cause) { return cause.kind == Cause::Kind::renewal; };
  return manner_.renews_only && std::ranges::none_of(change->causes, is_renewal);
}

bool Rollout::is_replaced(const StaticPod& pod) const {
  const ComponentChange* change = plan_.find(pod.name);
  return change != nullptr && change->action == Action::restart && !is_left_alone(pod);
}

Result<> Rollout::stop_api_server() {
  const StaticPod* api = node_.pods.find(Component::kube_apiserver);
  if (api == nullptr || !is_replaced(*api)) return {};
  log::status("stopping kube-apiserver while etcd is replaced");
  TRY(park_api_server(root_, node_.config.layout()));
  return monitor_.await_end(api->name);
}

// A pod that starts too early fails, and the kubelet then holds it back for ten seconds or more.
Result<> Rollout::await_needs(const StaticPod& pod) {
  if (manner_.booting) {
    for (const Reference& image : {node_.config.pause_image(), pod.image}) {
      TRY(stager_.wait_for_image(image, /*patient=*/true, stop_));
    }
    if (const StaticPod* dependency = dependency_of(node_.pods, pod)) TRY(monitor_.await({dependency}));
  }
  if (pod.component == Component::cloud_controller_manager && manner_.booting) {
    TRY(monitor_.await_cloud_controller_rights());
  }
  return {};
}

MaybeFault Rollout::change_pod(const StaticPod& pod) {
  if (is_left_alone(pod)) return std::nullopt;
  const ComponentChange* change = plan_.find(pod.name);
  if (change != nullptr && manner_.live) TRY(await_needs(pod));
  if (manner_.live && pod.component == Component::etcd && is_replaced(pod)) TRY(stop_api_server());
  if (stop_.stop_requested()) return interrupted();

  const WallClock::time_point changed = WallClock::now();
  for (const ManagedFile& file : pod.side_files) TRY(ensure_file(root_, file));
  TRY(ensure_file(root_, pod.list, node_.config.layout().agent()));
  const bool written = TRY(ensure_file(root_, pod.manifest, node_.config.layout().agent()));
  if (change != nullptr && written) {
    // The API server cannot come before these two. A new kubelet has never known their old pods.
    const bool carries_api = pod.component == Component::etcd || pod.component == Component::kube_apiserver;
    if (kubelet_lacks_api_ && carries_api && change->action == Action::restart) TRY(restart_unit(kubelet_unit));
    monitor_.started(pod.name);
    const bool is_new = !change->drifted && change->action == Action::start;
    // On a first boot, the line that says it is healthy is enough.
    if (!manner_.live || !manner_.booting || !is_new) {
      const std::string_view verb = is_new ? "wrote" : change->drifted ? "restored" : "replaced";
      log::info(event::pod_written, fmt::format("{} {}.yaml", verb, pod.name),
                {.component = pod.name, .image = pod.image.qualified()});
    }
  }
  // A guarded pod is checked even if its manifest is in place: a pass that crashed may have written it.
  const bool checked = has_item(guarded_, pod.name) || (change != nullptr && !manner_.booting);
  if (!manner_.live || !checked) return std::nullopt;
  return monitor_.verify(pod, changed, change != nullptr ? hold(pod.name) : Duration{});
}

}  // namespace podstage
