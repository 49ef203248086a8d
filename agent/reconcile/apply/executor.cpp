#include "reconcile/apply/executor.h"

#include "images/import/unsynced.h"
#include "images/runtime/runtimes.h"
#include "node/daemons/kubelet_files.h"
#include "node/system/host_setup.h"

namespace podstage {

// What each step does.
struct Executor::Actions {
  const PassTools& tools;
  const DesiredNode& node;
  const Strings& guarded;
  Monitor& monitor;
  const Root& root = tools.root();
  const Layout& layout = node.config.layout();
  const std::stop_token& stop = tools.context.stop;

  [[nodiscard]] const StaticPod& pod_named(const std::string& name) const {
    return *std::ranges::find(node.pods.pods, name, &StaticPod::name);
  }
  [[nodiscard]] bool applies(step::When when, const std::string& name) const {
    return when == step::When::always || has_item(guarded, name);
  }

  Result<> operator()(const step::UnpackRuntime& /*step*/) const { return tools.stager.wait_for_runtime(stop); }

  Result<> operator()(const step::StartImport& /*step*/) const {
    tools.stager.containerd_is_up();
    // The kubelet must start no pod on layers that a power cut has emptied. They are gone before an image is usable.
    if (UnsyncedLayers::are_in_doubt(root, layout)) {
      std::ignore = tools.stager.wait_for_image(node.config.pause_image(), ImageStager::Until::this_pass_ends, stop);
    }
    return {};
  }

  Result<> operator()(const step::ImportImages& step) const {
    tools.stager.containerd_is_up();
    const PreloadReport report = TRY(tools.stager.wait_for_pass(stop));
    for (const Reference& image : report.missing) {
      if (report.damaged_archive() != nullptr || has_item(step.required, image)) return fail(report.why_missing(image));
    }
    return {};
  }

  Result<> operator()(const step::AwaitTurn& step) const {
    using enum EtcdSteps::Replaces;
    if (tools.context.ignores_quorum) return {};
    tools.turn = TRY(tools.peers.etcd_steps->await_turn(node.config, step.replaces_etcd ? etcd : api_server,
                                                        tools.reporter(), stop));
    return {};
  }

  Result<> operator()(const step::TakeSnapshot& /*step*/) const {
    return tools.peers.etcd_steps->take_snapshot(node.config, tools.reporter(), stop);
  }

  StepResult operator()(const step::AwaitImage& step) const {
    if (step.when == step::When::if_guarded && guarded.empty()) return {};
    using enum ImageStager::Until;
    const auto present = tools.stager.wait_for_image(
        step.image, step.limit == step::AwaitImage::Limit::none ? it_arrives : this_pass_ends, stop);
    if (!present) return tl::unexpected(Fault(present.error(), Fault::Source::image));
    return {};
  }

  Result<> operator()(const step::AwaitAddOns& /*step*/) const { return tools.stager.wait_for_add_ons(stop); }

  Result<> operator()(const step::WriteCredentials& /*step*/) const {
    constexpr std::size_t most_named = 4;
    TRY(write_credentials(root, layout, node.credentials));
    if (const Strings& issued = node.credentials.issued; !issued.empty()) {
      tools.reporter().info(
          event::certificates_issued,
          "issued " + (issued.size() > most_named ? counted(issued.size(), "certificate") : join(issued, ", ")));
    }
    return {};
  }

  Result<> operator()(const step::MakeFolders& /*step*/) const { return set_up_folders(root, node.config); }

  Result<> operator()(const step::WriteFile& step) const {
    // Both folders are watched by programs that must not see a half-written file.
    const bool is_watched = has_item(std::array{layout.pod_manifests(), layout.images()}, step.file.path.parent_path());
    TRY(ensure_file(root, step.file, is_watched ? layout.agent() : fs::path{}));
    return {};
  }

  Result<> operator()(const step::RemoveFile& step) const { return remove_path(root.entry(step.path)); }

  Result<> operator()(const step::SetUpKernel& /*step*/) const {
    for (const Error& warning : set_up_kernel(root, node.config)) tools.reporter().warning(event::none, warning);
    return {};
  }

  Result<> operator()(const step::ActivateRuntime& step) const {
    TRY(Runtimes(root, layout).activate(step.id, tools.reporter()));
    return {};
  }

  Result<> operator()(const step::ConfigureDaemon& step) const {
    TRY(write_daemon_files(root, step.daemon));
    return {};
  }

  Result<> operator()(const step::StartDaemon& step) const {
    const Stopwatch took;
    UnitLaunch launch = TRY(launch_of(root, step.daemon));
    launch.argv = TRY(command_for_recorded_files(root, step.daemon));
    if (TRY(tools.peers.systemd->start(launch, stop))) {
      tools.reporter().info(event::daemon_started, fmt::format("started {} in {}", launch.name, took.text()),
                            {.component = launch.name});
    }
    return {};
  }

  StepResult operator()(const step::CheckDaemon& step) const {
    return applies(step.when, step.daemon.name) ? monitor.check(step.daemon, step.stable_for) : StepResult{};
  }

  Result<> operator()(const step::RestartKubelet& /*step*/) const { return tools.peers.systemd->restart(kubelet_unit); }

  Result<> operator()(const step::WritePod& step) const {
    using enum step::WritePod::Reason;
    const StaticPod& pod = pod_named(step.pod);
    monitor.about_to_start(pod.name);
    TRY(ensure_file(root, pod.manifest, layout.agent()));
    if (step.reason == first_boot) return {};  // The line that says that it is healthy is enough.
    const std::string_view verb = step.reason == added ? "wrote" : step.reason == drifted ? "restored" : "replaced";
    tools.reporter().info(event::pod_written, fmt::format("{} {}.yaml", verb, pod.name),
                          {.component = pod.name, .image = pod.image.qualified()});
    return {};
  }

  Result<> operator()(const step::RemovePod& step) const {
    TRY(remove_path(root.entry(layout.pod_manifests() / (step.pod + ".yaml"))));
    tools.reporter().info(event::pod_written, fmt::format("removed {}.yaml", step.pod), {.component = step.pod});
    return {};
  }

  Result<> operator()(const step::EndOldPod& step) const {
    monitor.end_old(pod_named(step.pod));
    return {};
  }

  Result<> operator()(const step::AwaitPodEnd& step) const { return monitor.await_end(step.pod, step.successor); }

  StepResult operator()(const step::CheckPod& step) const {
    return applies(step.when, step.pod) ? monitor.check(pod_named(step.pod), step.stable_for) : StepResult{};
  }

  Result<> operator()(const step::AwaitPods& step) const {
    std::vector<const StaticPod*> pods;
    for (const std::string& name : step.pods) pods.push_back(&pod_named(name));
    return monitor.await(pods);
  }

  Result<> operator()(const step::AwaitRights& /*step*/) const { return monitor.await_cloud_controller_rights(); }

  Result<> operator()(const step::ParkApiServer& /*step*/) const {
    return rename_synced(root.entry(manifest_path(layout, Component::kube_apiserver)),
                         root.entry(parked_manifest_path(layout)));
  }

  Result<> operator()(const step::UnparkApiServer& /*step*/) const {
    const fs::path parked = root.entry(parked_manifest_path(layout));
    const fs::path running = root.entry(manifest_path(layout, Component::kube_apiserver));
    if (!path_exists(parked)) return {};
    return path_exists(running) ? remove_path(parked) : rename_synced(parked, running);
  }

  [[nodiscard]] StepResult run(const Step& step) const {
    const auto act = [this](const auto& each) {
      return (*this)(each).map_error([](const auto& why) { return Fault(why); });
    };
    return catching([&] { return std::visit(act, step); });
  }

  // If this fails, the next plan begins with the same step.
  void undo(const step::ParkApiServer& /*step*/) const { std::ignore = (*this)(step::UnparkApiServer{}); }
  static void undo(const auto& /*step*/) {}
};

StepResult Executor::run(const Steps& steps, const MayGoOn& may_go_on) {
  const Actions actions{tools_, node_, guarded_, monitor_};
  const std::stop_token& stop = tools_.context.stop;
  for (auto step = steps.begin(); step != steps.end(); ++step) {
    if (!stop.stop_requested()) tools_.listener.reached(milestone::StepBegins{describe(*step), kind_of(*step)});
    StepResult done = stop.stop_requested() ? interrupted() : actions.run(*step);
    if (!done && stop.stop_requested()) done = StepResult(interrupted());
    if (done || (!stop.stop_requested() && may_go_on && may_go_on(done.error()))) continue;
    while (step != steps.begin()) std::visit([&](const auto& earlier) { actions.undo(earlier); }, *--step);
    return done;
  }
  return {};
}

}  // namespace podstage
