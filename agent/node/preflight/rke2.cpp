#include "node/preflight/rke2.h"

#include <algorithm>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "node/etcd/data.h"
#include "peers/systemd/units.h"

namespace podstage {

std::optional<std::string> Rke2Units::role() const {
  for (const Strings* units : {&active, &enabled}) {
    for (const std::string name : {"server", "agent"}) {
      if (has_item(*units, fmt::format("rke2-{}.service", name))) return name;
    }
  }
  return std::nullopt;
}

bool Rke2Units::supervisor_active() const {
  return std::ranges::any_of(active, [](const std::string& unit) { return unit.starts_with("rke2-"); });
}

Result<Rke2Units> find_rke2_units(const Root& root) {
  Rke2Units found;
  for (const std::string unit : {"rke2-server.service", "rke2-agent.service", "rancher-system-agent.service"}) {
    if (TRY(is_enabled(root, unit))) found.enabled.push_back(unit);
    if (root.is_host() && TRY(is_active(unit))) found.active.push_back(unit);
  }
  return found;
}

Result<std::optional<std::string>> installed_rke2_release(const Root& root) {
  // Where the tarball, the RPM and the tarball on a read-only /usr put it.
  for (const char* path : {"/usr/local/bin/rke2", "/usr/bin/rke2", "/opt/rke2/bin/rke2"}) {
    if (!path_exists(root / path)) continue;
    // It prints "rke2 version v1.34.3+rke2r1 (<commit>)", but crashes if its environment is empty.
    const Strings lines = split_lines(TRY(run_program({{root / path, "--version"}, {{"LANG", "C"}}})).output);
    const Strings words = split(lines.empty() ? "" : lines.front(), ' ');
    if (words.size() >= 3 && words[1] == "version") return std::optional{words[2]};
    return fail_at({path}, "`rke2 --version` names no release", "name it with --release or podstage-release");
  }
  return std::optional<std::string>{};
}

bool has_node_state(const Root& root, const Layout& layout) {
  const std::array signs{
      layout.etcd() / "name",
      layout.cred() / "passwd",
      layout.containerd_etc() / "config.toml",
      layout.agent() / "etc/rke2-agent-load-balancer.json",
      layout.agent() / "etc/kubelet.conf.d/00-rke2-defaults.conf",
      layout.pod_manifests() / "etcd.yaml",
      layout.pod_manifests() / "kube-apiserver.yaml",
      layout.pod_manifests() / "kube-proxy.yaml",
  };
  return has_etcd_data(root, layout) ||
         std::ranges::any_of(signs, [&](const fs::path& path) { return path_exists(root / path); });
}

}  // namespace podstage
