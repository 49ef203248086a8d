#pragma once

#include "config/host/node_config.h"
#include "support/checks.h"
#include "support/scratch.h"

namespace podstage::test {

// A scratch node called node-1, at 10.0.0.1.
class TestNode : public ScratchDir {
 public:
  static constexpr std::string_view data_dir = "/var/lib/rancher/rke2";

  [[nodiscard]] static fs::path data(const fs::path& below) { return data_dir / below; }

  [[nodiscard]] NodeConfig configure(std::string_view yaml = {}, Role role = Role::server) const {
    write("/etc/rancher/rke2/config.yaml", "node-name: node-1\nnode-ip: 10.0.0.1\n");
    write("/etc/rancher/rke2/config.yaml.d/test.yaml", yaml);
    Interpretation read = interpret(read_config(root(), role, {}));
    must(require_no_errors(read.diagnostics));
    HostFacts host = must(gather_host_facts(root(), read.settings, {}));
    return {.role = role, .settings = std::move(read.settings), .release = default_release(), .host = std::move(host)};
  }

  void remove(const fs::path& name) const { fs::remove_all(*this / name); }
};

}  // namespace podstage::test
