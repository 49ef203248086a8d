#pragma once

#include "base/layout.h"
#include "base/root.h"

// What stock RKE2 has on this node. Read-only.
namespace podstage {

struct Rke2Units {
  // Of rke2-server.service, rke2-agent.service and rancher-system-agent.service.
  Strings enabled;
  Strings active;  // Or starting. Always empty under --root.

  // "server" or "agent", by the active unit, else the enabled one.
  [[nodiscard]] std::optional<std::string> role() const;
  // RKE2 itself runs or starts, so containerd is its to start.
  [[nodiscard]] bool supervisor_active() const;
};

[[nodiscard]] Result<Rke2Units> find_rke2_units(const Root& root);
// What `rke2 --version` says, such as "v1.34.3+rke2r1"; empty if no binary is installed.
[[nodiscard]] Result<std::optional<std::string>> installed_rke2_release(const Root& root);
// Whether a supervisor has run on this data folder: RKE2, unless podstage owns it. Archives, a preload,
// an operator's own CAs and installed worker credentials do not count.
[[nodiscard]] bool has_node_state(const Root& root, const Layout& layout);

}  // namespace podstage
