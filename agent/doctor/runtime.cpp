// What containers need in order to start: the programs, containerd's plugins and a CNI.
#include <re2/re2.h>

#include "base/process.h"
#include "containerd/client.h"
#include "doctor/checks.h"
#include "runtime/runtimes.h"

namespace podstage {
namespace {

// containerd's default, unless its configuration, or a file that RKE2 has it import, names another.
Result<fs::path> cni_config_folder(const Patient& patient) {
  static const RE2 setting(R"re((?m)^\s*conf_dir\s*=\s*["']([^"']+)["'])re");
  const fs::path etc = patient.layout().containerd_etc();
  std::vector<fs::path> files{etc / "config.toml"};
  for (const char* drop_ins : {"config.toml.d", "config-v3.toml.d"}) {
    for (const std::string& name : TRY(list_directory(patient.root() / (etc / drop_ins)))) {
      if (name.ends_with(".toml")) files.push_back(etc / drop_ins / name);
    }
  }
  std::string folder = "/etc/cni/net.d";
  for (const fs::path& file : files) {
    RE2::PartialMatch(TRY(read_if_present(patient.root() / file)).value_or(""), setting, &folder);
  }
  return fs::path(folder);
}

}  // namespace

Result<Checkup> examine_runtime(const Patient& patient) {
  const Runtimes runtimes(patient.root(), patient.layout());
  const auto active = runtimes.active();
  const std::string id = active.value_or(patient.config().runtime_id());
  if (!active && patient.has_started) {
    return fail(fmt::format("{} is not a link to a runtime", patient.layout().bin()),
                fmt::format("restart {}", patient.unit()));
  }
  if (!active && !path_exists(patient.root() / runtimes.folder(id))) return skipped("none is unpacked yet");
  Checkup checkup{.summary = fmt::format("{} is whole", id)};
  if (const auto verified = runtimes.verify(id); !verified) checkup.fault(verified.error());
  return checkup;
}

Result<Checkup> examine_mounts(const Patient& patient) {
  for (const fs::path& folder : {patient.layout().runtimes(), patient.layout().bin(), fs::path("/opt/cni/bin")}) {
    TRY(require_exec_mount(patient.root() / folder));
  }
  return Checkup{.summary = "the runtime and CNI plugins may be executed where they lie"};
}

Result<Checkup> examine_containerd(const Patient& patient) {
  const fs::path socket = patient.config().runtime_socket();
  const auto containerd = Containerd::connect(patient.root() / socket, patient.stop);
  Checkup checkup;
  if (!containerd) {
    const bool hangs = patient.stop.stop_requested();
    if (!hangs && !(patient.root().is_host() && patient.has_started)) return skipped("it is not running");
    checkup.fault({.problem = fmt::format("containerd {} on {}", hangs ? "hangs" : "does not answer", socket),
                   .remedy = !patient.under_rke2
                                 ? "see `journalctl -eu podstage-containerd`, then restart that unit"
                                 : fmt::format("see {}/containerd.log", patient.layout().containerd_root())});
    return checkup;
  }
  checkup.summary = fmt::format("{} answers, with the plugins that the node needs", containerd->version());
  const std::string& snapshotter = patient.config().settings.snapshotter;
  for (const Plugin& plugin : TRY(list_plugins(*containerd))) {
    // Every containerd has snapshotters and tracers that nobody configured.
    const bool is_snapshotter = plugin.type == "io.containerd.snapshotter.v1";
    const bool vital = is_snapshotter ? plugin.id == (snapshotter.empty() ? "overlayfs" : snapshotter)
                                      : plugin.id == "cri" || plugin.type == "io.containerd.cri.v1";
    const bool unused = plugin.skipped || is_snapshotter || contains(plugin.type + plugin.id, "tracing");
    if (plugin.error.empty() || (unused && !vital)) continue;
    checkup.findings.push_back(
        {vital ? Verdict::problem : Verdict::warning,
         {.problem = fmt::format("the plugin {}.{} failed to load: {}", plugin.type, plugin.id, plugin.error),
          .remedy = is_snapshotter ? "set snapshotter to one that this file system supports, or move data-dir"
                                   : fmt::format("mend its settings in the drop-ins or template in {}",
                                                 patient.layout().containerd_etc())}});
  }
  return checkup;
}

Result<Checkup> examine_cni(const Patient& patient) {
  if (!patient.has_started || patient.config().settings.disable_agent) return skipped("no kubelet has run here");
  const fs::path folder = TRY(cni_config_folder(patient));
  for (const std::string& name : TRY(list_directory(patient.root() / folder))) {
    const fs::path file = folder / name;
    if (name.ends_with(".conf") || name.ends_with(".conflist") || name.ends_with(".json")) {
      return Checkup{.summary = file};
    }
  }
  Checkup checkup;
  checkup.warn({.problem = fmt::format("no CNI is configured in {}, so the node stays NotReady", folder),
                .remedy = !patient.under_rke2
                              ? fmt::format("put a CNI's plain manifests in {}/manifests on a server; RKE2's charts "
                                            "need a Helm controller",
                                            patient.layout().server())
                              : "look at the CNI's pods and helm-install job in kube-system"});
  return checkup;
}

}  // namespace podstage
