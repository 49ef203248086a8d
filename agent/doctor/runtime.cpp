// What containers need in order to start: the programs, containerd's plugins and a CNI.
#include <re2/re2.h>

#include "base/process.h"
#include "doctor/checks.h"
#include "images/runtime/runtimes.h"
#include "peers/containerd/client.h"

namespace podstage {
namespace {

// containerd's default, unless its configuration, or a file that RKE2 has it import, names another.
Result<fs::path> cni_config_folder(const DoctorContext& context) {
  static const RE2 setting(R"re((?m)^\s*conf_dir\s*=\s*["']([^"']+)["'])re");
  const fs::path etc = context.layout().containerd_etc();
  std::vector<fs::path> files{etc / "config.toml"};
  for (const char* drop_ins : {"config.toml.d", "config-v3.toml.d"}) {
    for (const std::string& name : TRY(list_directory(context.root() / (etc / drop_ins)))) {
      if (name.ends_with(".toml")) files.push_back(etc / drop_ins / name);
    }
  }
  std::string folder = "/etc/cni/net.d";
  for (const fs::path& file : files) {
    RE2::PartialMatch(TRY(read_if_present(context.root() / file)).value_or(""), setting, &folder);
  }
  return fs::path(folder);
}

}  // namespace

Result<CheckResult> examine_runtime(const DoctorContext& context) {
  const Runtimes runtimes(context.root(), context.layout());
  const auto active = runtimes.active();
  const std::string id = active.value_or(context.config().runtime_id());
  if (!active && context.has_started) {
    return fail(fmt::format("{} is not a link to a runtime", context.layout().bin()),
                fmt::format("restart {}", context.unit()));
  }
  if (!active && !path_exists(context.root() / runtimes.folder(id))) return skipped("none is unpacked yet");
  CheckResult result{.summary = fmt::format("{} is whole", id)};
  if (const auto verified = runtimes.verify(id); !verified) result.fault(verified.error());
  return result;
}

Result<CheckResult> examine_mounts(const DoctorContext& context) {
  for (const fs::path& folder : {context.layout().runtimes(), context.layout().bin(), fs::path("/opt/cni/bin")}) {
    TRY(require_exec_mount(context.root() / folder));
  }
  return CheckResult{.summary = "the runtime and CNI plugins are on file systems that allow programs to run"};
}

Result<CheckResult> examine_containerd(const DoctorContext& context) {
  const fs::path socket = context.config().runtime_socket();
  const auto containerd =
      Containerd::connect(context.root() / socket, context.stop, {.timeout = std::chrono::seconds(10)});
  CheckResult result;
  if (!containerd) {
    if (context.stop.stop_requested()) return interrupted();
    const bool hangs = containerd.error().kind == ErrorKind::timed_out;
    if (!hangs && !(context.root().is_host() && context.has_started)) return skipped("it is not running");
    result.fault({.problem = fmt::format("containerd {} on {}", hangs ? "hangs" : "does not answer", socket),
                  .remedy = has_item(context.config().settings.cni, "none")
                                ? "`cni` is none, so install a network plugin of your own"
                                : "run `podstage charts list` on a server, and look at the CNI's pods in kube-system"});
    return result;
  }
  result.summary = fmt::format("{} answers, with the plugins that the node needs", containerd->version());
  const std::string& snapshotter = context.config().settings.snapshotter;
  for (const Plugin& plugin : TRY(list_plugins(*containerd))) {
    // Every containerd has snapshotters and tracers that nobody configured.
    const bool is_snapshotter = plugin.type == "io.containerd.snapshotter.v1";
    const bool vital = is_snapshotter ? plugin.id == (snapshotter.empty() ? "overlayfs" : snapshotter)
                                      : plugin.id == "cri" || plugin.type == "io.containerd.cri.v1";
    const bool unused = plugin.skipped || is_snapshotter || contains(plugin.type + plugin.id, "tracing");
    if (plugin.error.empty() || (unused && !vital)) continue;
    result.findings.push_back(
        {vital ? Verdict::problem : Verdict::warning,
         {.problem = fmt::format("the plugin {}.{} failed to load: {}", plugin.type, plugin.id, plugin.error),
          .remedy = is_snapshotter ? "set snapshotter to one that this file system supports, or move data-dir"
                                   : fmt::format("fix its settings in the drop-ins or template in {}",
                                                 context.layout().containerd_etc())}});
  }
  return result;
}

Result<CheckResult> examine_cni(const DoctorContext& context) {
  if (!context.has_started || context.config().settings.disable_agent) return skipped("no kubelet has run here");
  const fs::path folder = TRY(cni_config_folder(context));
  for (const std::string& name : TRY(list_directory(context.root() / folder))) {
    const fs::path file = folder / name;
    if (name.ends_with(".conf") || name.ends_with(".conflist") || name.ends_with(".json")) {
      return CheckResult{.summary = file};
    }
  }
  CheckResult result;
  result.warn({.problem = fmt::format("no CNI is configured in {}, so the node stays NotReady", folder),
               .remedy = !context.under_rke2
                             ? fmt::format("put a CNI's plain manifests in {}/manifests on a server; RKE2's charts "
                                           "need a Helm controller",
                                           context.layout().server())
                             : "look at the CNI's pods and helm-install job in kube-system"});
  return result;
}

}  // namespace podstage
