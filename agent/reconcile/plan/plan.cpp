#include "reconcile/plan/plan.h"

#include <algorithm>

#include "base/crypto.h"
#include "images/import/job.h"
#include "node/daemons/helpers.h"
#include "reconcile/health/health.h"

namespace podstage {
namespace {

using step::When;

// Some programs answer their probe and then give up on a setting, so a change is watched for a moment longer.
constexpr std::chrono::seconds proving_time{3};

class Planner {
 public:
  Planner(const DesiredNode& node, const Observed& observed, const StoredState& stored, const Rollout& rollout)
      : node_(node), observed_(observed), stored_(stored), rollout_(rollout), plan_{compare(node, observed, stored)} {
    plan_.makes_generation = rollout.scope == Scope::background ? changes().new_spec : changes().has_pending_change();
  }

  Plan run() {
    add_shared_files();
    if (const Daemon* containerd = node_.spec.daemon("containerd")) add_daemon(*containerd);
    if (has_units()) add(step::StartImport{});
    // Without credentials the kubelet could only fail.
    if (!has_units() || !node_.credentials.waiting) {
      for (const Daemon& daemon : node_.spec.daemons) {
        if (is_helper(daemon.name)) add_daemon(daemon);
      }
      add_images_of_changed_pods();
      add_wait_of_kubelet();
      add_daemon(*node_.spec.daemon("kubelet"));
      add_removals();
      for (const StaticPod& pod : node_.pods.pods) add_pod(pod);
      if (boots()) add_wait_for_health();
    }
    if (!boots() && !plan_.makes_generation && std::ranges::all_of(plan_.change, only_serves_others))
      plan_.change.clear();
    add_preparation();
    add_care_for_etcd();
    return std::move(plan_);
  }

 private:
  [[nodiscard]] const Changes& changes() const { return plan_.changes; }
  [[nodiscard]] bool has_units() const { return rollout_.mode != RolloutMode::files_only; }
  [[nodiscard]] bool boots() const { return rollout_.mode == RolloutMode::boot; }
  // Only then is there something to roll back to.
  [[nodiscard]] bool replaces_generation() const { return plan_.makes_generation && stored_.current; }
  // A pass that was cut short may have changed that component and never checked it.
  [[nodiscard]] bool is_on_trial(const std::string& name) const {
    return stored_.state.trial && has_item(*stored_.state.trial, name);
  }
  [[nodiscard]] Duration stable_for() const { return replaces_generation() ? proving_time : Duration{}; }

  void add(Step step) { plan_.change.push_back(std::move(step)); }

  static bool only_serves_others(const Step& step) {
    return std::holds_alternative<step::MakeFolders>(step) || std::holds_alternative<step::StartImport>(step);
  }

  [[nodiscard]] bool differs(const ManagedFile& file) const {
    const Observed::File* found = observed_.find(file.path);
    if (found == nullptr) return true;
    if (file.rewrite == ManagedFile::Rewrite::never) return false;
    return found->content != file.content || found->mode != file.mode ||
           file.owner.value_or(found->owner) != found->owner;
  }

  void add_file(const ManagedFile& file) {
    if (differs(file)) add(step::WriteFile{file});
  }

  // Only a node whose units run goes on before its images are in: its pods start as their images arrive, and a pull
  // may need containerd's new configuration. An upgrade imports them all while the old version still runs.
  void add_preparation() {
    const bool unpacks = observed_.runtime == Observed::Runtime::absent;
    if (unpacks) plan_.prepare.emplace_back(step::UnpackRuntime{node_.config.runtime_id()});
    const Generation* before = stored_.newest();
    const bool upgrades = before != nullptr && before->spec.config().runtime_id() != node_.config.runtime_id();
    if (has_units() ? !upgrades : !unpacks && plan_.change.empty()) return;

    const Daemon* old = has_units() ? before->spec.daemon("containerd") : nullptr;
    if (old != nullptr && !observed_.running.contains(old->name)) plan_.prepare.emplace_back(step::StartDaemon{*old});
    step::ImportImages import;
    if (before != nullptr) {
      const std::vector<NeededImage> old_images = needed_images(before->spec.config());
      for (const NeededImage& image : needed_images(node_.config)) {
        if (std::ranges::count(old_images, image.reference, &NeededImage::reference) == 0)
          import.required.push_back(image.reference);
      }
    }
    plan_.prepare.emplace_back(std::move(import));
  }

  void add_care_for_etcd() {
    if (observed_.etcd == Observed::Etcd::no_data) return;
    const auto replaces = [&](Component component) {
      const StaticPod* pod = node_.pods.find(component);
      return has_units() && pod != nullptr && is_replaced(*pod);
    };
    if (observed_.etcd == Observed::Etcd::maybe_more_members &&
        (replaces(Component::etcd) || replaces(Component::kube_apiserver))) {
      plan_.prepare.emplace_back(step::AwaitTurn{replaces(Component::etcd)});
    }
    // On RKE2's node, only the runtime tells the release.
    const Generation* before = stored_.newest();
    if (before != nullptr ? before->spec.release.version != node_.config.release.version
                          : observed_.linked_runtime.value_or(node_.config.runtime_id()) != node_.config.runtime_id()) {
      plan_.prepare.emplace_back(step::TakeSnapshot{});
    }
  }

  void add_shared_files() {
    if (observed_.api_server_parked) add(step::UnparkApiServer{});
    if (const auto& node_id = node_.config.host.node_id_file) add_file(*node_id);
    const CredentialPlan& credentials = node_.credentials;
    if (!credentials.empty()) add(step::WriteCredentials{credentials.files.size() + credentials.links.size()});
    add(step::MakeFolders{});
    if (rollout_.scope != Scope::background) {
      for (const ManagedFile& file : node_.pods.side_files) add_file(file);
    }
    if (has_units() && (boots() || changes().new_spec)) add(step::SetUpKernel{});
    if (observed_.runtime != Observed::Runtime::active) add(step::ActivateRuntime{node_.config.runtime_id()});
  }

  [[nodiscard]] bool files_differ(const Daemon& daemon) const {
    const auto copy_differs = [&](const OperatorFile& file) {
      const Observed::File* copy = observed_.find(file.copy);
      return !file.copy.empty() && (copy == nullptr || sha256_hex(copy->content) != file.digest);
    };
    return std::ranges::any_of(daemon.files, std::bind_front(&Planner::differs, this)) ||
           std::ranges::any_of(daemon.operator_files, copy_differs) || observed_.with_stale_files.contains(daemon.name);
  }

  [[nodiscard]] bool starts(const Daemon& daemon) const {
    return has_units() && (!observed_.running.contains(daemon.name) || changes().find(daemon.name) != nullptr);
  }

  void add_daemon(const Daemon& daemon) {
    if (files_differ(daemon)) add(step::ConfigureDaemon{daemon});
    if (!starts(daemon)) {
      if (has_units() && is_on_trial(daemon.name)) add(step::CheckDaemon{daemon});
      return;
    }
    add(step::StartDaemon{daemon, observed_.running.contains(daemon.name)});
    const bool is_kubelet = daemon.unit == kubelet_unit;
    const bool changed = changes().find(daemon.name) != nullptr;
    // A kubelet lets go of a replaced pod only once it has heard from the API server, and does not say when it has.
    if (is_kubelet && !rollout_.api_server_down &&
        std::ranges::any_of(node_.pods.pods, std::bind_front(&Planner::is_replaced, this))) {
      add(step::CheckDaemon{daemon, proving_time});
    } else if (daemon.unit == containerd_unit || !boots()) {
      add(step::CheckDaemon{daemon, changed && !is_helper(daemon.name) ? stable_for() : Duration{}});
    } else if (replaces_generation()) {  // Otherwise the first pod shows whether the kubelet works, and no pod waits
                                         // for a helper.
      add(step::CheckDaemon{daemon, stable_for(), When::if_guarded});
    }
  }

  // No running pod is replaced until the images of all that change are there.
  void add_images_of_changed_pods() {
    if (!has_units() || (boots() && !replaces_generation())) return;
    std::vector<Reference> images;
    for (const StaticPod& pod : node_.pods.pods) {
      if (change_of(pod) != nullptr) add_once(images, pod.image);
    }
    if (!images.empty() || changes().find("containerd") != nullptr) add_once(images, node_.config.pause_image());
    for (const Reference& image : images)
      add(step::AwaitImage{.image = image, .when = boots() ? When::if_guarded : When::always});
  }

  void add_removals() {
    if (rollout_.scope == Scope::background) return;
    for (const fs::path& path : node_.pods.obsolete) {
      if (observed_.find(path) == nullptr) continue;
      if (path.parent_path() != node_.config.layout().pod_manifests()) {
        add(step::RemoveFile{path});
        continue;
      }
      add(step::RemovePod{path.stem()});
      if (has_units()) add(step::AwaitPodEnd{path.stem()});
    }
  }

  [[nodiscard]] bool is_left_alone(const StaticPod& pod) const {
    const ComponentChange* change = changes().find(pod.name);
    if (change != nullptr && change->drifted) return rollout_.scope != Scope::everything;
    return rollout_.scope == Scope::background &&
           (change == nullptr || std::ranges::count(change->causes, Cause::Kind::renewal, &Cause::kind) == 0);
  }

  // Null unless this pass writes the pod's manifest.
  [[nodiscard]] const ComponentChange* change_of(const StaticPod& pod) const {
    return is_left_alone(pod) ? nullptr : changes().find(pod.name);
  }

  [[nodiscard]] bool is_replaced(const StaticPod& pod) const {
    return change_of(pod) != nullptr && change_of(pod)->action == Action::restart;
  }

  [[nodiscard]] bool parks_api_server() const {
    const StaticPod* etcd = node_.pods.find(Component::etcd);
    const StaticPod* api = node_.pods.find(Component::kube_apiserver);
    return has_units() && etcd != nullptr && api != nullptr && is_replaced(*etcd) && is_replaced(*api);
  }

  [[nodiscard]] bool boots_kubelet() const { return boots() && !observed_.running.contains("kubelet"); }

  // The API server waits 20 s for etcd, which is ample for one that needs no other member.
  [[nodiscard]] bool starts_with_etcd(const StaticPod& pod) const {
    const StaticPod* etcd = node_.pods.find(Component::etcd);
    return pod.component == Component::kube_apiserver && etcd != nullptr && !stored_.current &&
           observed_.find(etcd->manifest.path) == nullptr && !node_.config.settings.server;
  }

  void add_wait_for_images(const StaticPod& pod) {
    for (const Reference& image : {node_.config.pause_image(), pod.image}) {
      if (awaited_images_.insert(image).second) add(step::AwaitImage{image, step::AwaitImage::Limit::none});
    }
  }

  // A kubelet that finds no API server tries less and less often, so it starts only when it has a pod to run.
  // Where the API is up already, it would be given add-ons at once.
  void add_wait_of_kubelet() {
    if (!boots_kubelet()) return;
    const StaticPod* api = node_.pods.find(Component::kube_apiserver);
    if (api != nullptr && starts_with_etcd(*api)) return add_wait_for_images(*node_.pods.find(Component::etcd));
    add_wait_for_add_ons();
  }

  void add_wait_for_add_ons() {
    if (std::ranges::count(plan_.change, step::AwaitAddOns::kind, kind_of) == 0) add(step::AwaitAddOns{});
  }

  // A pod that starts too early fails, and the kubelet then holds it back for ten seconds or more.
  void add_wait_for_needs(const StaticPod& pod) {
    add_wait_for_images(pod);
    const StaticPod* dependency = starts_with_etcd(pod) ? nullptr : dependency_of(node_.pods, pod);
    if (dependency != nullptr && awaited_pods_.insert(dependency->name).second)
      add(step::AwaitPods{{dependency->name}});
    if (pod.component == Component::kube_scheduler) add_wait_for_add_ons();
    if (pod.component == Component::cloud_controller_manager) add(step::AwaitRights{});
  }

  void add_manifest(const StaticPod& pod, const ComponentChange& change) {
    using enum step::WritePod::Reason;
    const bool is_etcd = pod.component == Component::etcd;
    const bool is_api = pod.component == Component::kube_apiserver;
    if (boots()) add_wait_for_needs(pod);
    if (is_etcd && parks_api_server()) {
      add(step::ParkApiServer{});
      add(step::AwaitPodEnd{std::string(name_of(Component::kube_apiserver))});
    }
    for (const ManagedFile& file : pod.side_files) add_file(file);
    add_file(pod.list);
    const auto reason = change.drifted                     ? drifted
                        : change.action == Action::restart ? changed
                        : boots()                          ? first_boot
                                                           : added;
    if (has_units() || differs(pod.manifest)) add(step::WritePod{pod.name, reason});
    if (is_api && parks_api_server()) add(step::UnparkApiServer{});
    const bool kubelet_lacks_api = rollout_.api_server_down && (boots() || starts(*node_.spec.daemon("kubelet")));
    // As at a takeover. The kubelet has just shown that it works, and one more start of it disturbs nothing.
    const bool hurries = is_api && is_replaced(pod) && boots_kubelet() && !kubelet_lacks_api && !parks_api_server();
    if (hurries) add(step::EndOldPod{pod.name});
    if (hurries || (kubelet_lacks_api && (is_etcd || is_api) && is_replaced(pod))) add(step::RestartKubelet{});
    // A kubelet that has just started may not have reached the API server before that was parked.
    if (is_etcd && parks_api_server() && !kubelet_lacks_api && starts(*node_.spec.daemon("kubelet"))) {
      add(step::AwaitPodEnd{pod.name, pod.uid});
      add(step::RestartKubelet{});
    }
  }

  void add_pod(const StaticPod& pod) {
    if (is_left_alone(pod)) return;
    const ComponentChange* change = change_of(pod);
    if (change != nullptr) {
      add_manifest(pod, *change);
    } else {
      for (const ManagedFile& file : pod.side_files) add_file(file);
      for (const ManagedFile& file : {pod.list, pod.manifest}) add_file(file);
    }
    if (!has_units()) return;
    const bool daemon_changes = std::ranges::count(changes().components, false, &ComponentChange::is_pod) > 0;
    if (change != nullptr && (!boots() || replaces_generation())) {
      add(step::CheckPod{pod.name, stable_for(), boots() ? When::if_guarded : When::always});
    } else if (is_on_trial(pod.name) || (daemon_changes && replaces_generation())) {
      add(step::CheckPod{.pod = pod.name, .when = When::if_guarded});
    }
  }

  void add_wait_for_health() {
    step::AwaitPods all;
    for (const StaticPod& pod : node_.pods.pods) all.pods.push_back(pod.name);
    if (!all.pods.empty()) plan_.settle.emplace_back(std::move(all));
    // Pods that ran before it, as at a takeover, say nothing about a new kubelet.
    if (const Daemon& kubelet = *node_.spec.daemon("kubelet"); starts(kubelet))
      plan_.settle.emplace_back(step::CheckDaemon{kubelet});
  }

  const DesiredNode& node_;
  const Observed& observed_;
  const StoredState& stored_;
  Rollout rollout_;
  Plan plan_;
  std::set<Reference> awaited_images_;
  std::set<std::string> awaited_pods_;
};

}  // namespace

Steps Plan::steps() const {
  Steps all = prepare;
  for (const Steps* part : {&change, &settle}) all.insert(all.end(), part->begin(), part->end());
  return all;
}

Plan make_plan(const DesiredNode& node, const Observed& observed, const StoredState& stored, const Rollout& rollout) {
  return Planner(node, observed, stored, rollout).run();
}

}  // namespace podstage
