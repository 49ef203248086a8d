#include "reconcile/preview/observe.h"

#include "images/runtime/runtimes.h"
#include "node/etcd/data.h"
#include "reconcile/health/health.h"

namespace podstage {

Result<Observed> observe(const Peers& peers, const Root& root, const DesiredNode& node) {
  const Layout& layout = node.config.layout();
  const Runtimes runtimes(root, layout);
  Observed observed{.stale = node.pods.obsolete, .linked_runtime = runtimes.active()};
  if (const std::string id = node.config.runtime_id(); runtimes.is_complete(id)) {
    observed.runtime = runtimes.is_active(id) ? Observed::Runtime::active : Observed::Runtime::unpacked;
  }
  if (node.config.runs(Component::etcd) && path_exists(root / etcd_database(layout))) {
    const auto roster = read_roster(root, layout);
    observed.etcd =
        roster && roster->others().empty() ? Observed::Etcd::only_member : Observed::Etcd::maybe_more_members;
  }
  const auto look_at = [&](const fs::path& path) {
    const auto status = stat_path(root / path);
    if (!status) return false;
    observed.files[path] = {.modified = status->st_mtim.tv_sec * 1'000'000'000 + status->st_mtim.tv_nsec,
                            .mode = status->st_mode & 07777,
                            .owner = {status->st_uid, status->st_gid}};
    return S_ISREG(status->st_mode);
  };
  const auto read = [&](const fs::path& path) -> Result<> {
    if (look_at(path)) observed.files[path].content = TRY(read_guarded(root, path)).value_or("");
    return {};
  };

  for (const ManagedFile& file : node.credentials.files) look_at(file.path);
  for (const StaticPod& pod : node.pods.pods) {
    for (const fs::path& path : pod.hashed_files) look_at(path);
  }
  for (const ManagedFile& file : node.pods.side_files) TRY(read(file.path));
  for (const StaticPod& pod : node.pods.pods) {
    TRY(read(pod.manifest.path));
    TRY(read(pod.list.path));
    for (const ManagedFile& file : pod.side_files) TRY(read(file.path));
  }
  for (const Daemon& daemon : node.spec.daemons) {
    for (const ManagedFile& file : daemon.files) {
      TRY(read(file.path));
      const auto found = observed.files.find(file.path);
      if (found != observed.files.end() && means_the_same(file, found->second.content))
        found->second.content = file.content;
    }
    for (const OperatorFile& file : daemon.operator_files) {
      if (!file.copy.empty()) TRY(read(file.copy));
    }
    for (const fs::path& path : TRY(stale_files(root, daemon))) {
      observed.stale.push_back(path);
      observed.with_stale_files.insert(daemon.name);
    }
    if (peers.systemd == nullptr || TRY(peers.systemd->state(daemon.unit)).phase != UnitState::Phase::running) continue;
    observed.running.insert(daemon.name);
    const UnitLaunch launch = TRY(launch_of(root, daemon));
    if (!TRY(peers.systemd->is_current(launch))) observed.outdated.insert(daemon.name);
  }
  for (const fs::path& path : observed.stale) TRY(read(path));
  TRY(read(parked_manifest_path(layout)));
  if (const Observed::File* parked = observed.find(parked_manifest_path(layout))) {
    observed.api_server_parked = true;
    observed.files.emplace(manifest_path(layout, Component::kube_apiserver), *parked);
  }
  return observed;
}

Result<Plan> plan_for(const Peers& peers, const Root& root, const DesiredNode& node, const StoredState& stored,
                      RolloutMode mode, Scope scope, const std::stop_token& stop) {
  const Observed observed = TRY(observe(peers, root, node));
  Rollout rollout{mode, scope};
  const auto is_replaced = [&](const StaticPod& pod) {
    const Observed::File* manifest = observed.find(pod.manifest.path);
    return manifest != nullptr && manifest->content != pod.manifest.content;
  };
  const StaticPod* api = node.pods.find(Component::kube_apiserver);
  if (mode != RolloutMode::files_only && api != nullptr && std::ranges::any_of(node.pods.pods, is_replaced)) {
    // By its own answer: at a takeover it runs while containerd does not.
    rollout.api_server_down = !PodView(peers, root, node.config, stop).ask(api->health_url);
  }
  return make_plan(node, observed, stored, rollout);
}

RolloutMode mode_without_service(const Peers& peers) {
  const auto runs = [&](std::string_view unit) {
    return peers.systemd != nullptr &&
           peers.systemd->state(unit).value_or(UnitState{}).phase != UnitState::Phase::stopped;
  };
  return runs(containerd_unit) || runs(kubelet_unit) ? RolloutMode::live : RolloutMode::files_only;
}

}  // namespace podstage
