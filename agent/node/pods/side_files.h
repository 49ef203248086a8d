#pragma once

#include "node/etcd/data.h"
#include "node/pods/pods.h"

// The generated files that static pods read.
namespace podstage {

[[nodiscard]] inline fs::path admission_file(const Settings& settings) {
  return settings.pod_security_admission.empty() ? fs::path(rke2_etc) / "rke2-pss.yaml"
                                                 : settings.pod_security_admission;
}
[[nodiscard]] inline fs::path egress_file(const Layout& layout) {
  return layout.server() / "etc/egress-selector-config.yaml";
}
[[nodiscard]] inline fs::path cloud_config_file(const Layout& layout) {
  return layout.server() / "etc/cloud-config.yaml";
}
[[nodiscard]] inline fs::path encryption_file(const Layout& layout) { return layout.cred() / "encryption-config.json"; }

struct SideFile {
  ManagedFile file;
  std::optional<Component> reader;  // Empty for those that are written once and then belong to the node.
};

// A file that is never rewritten, or that means the same as the one in `facts`, has that one's bytes.
[[nodiscard]] std::vector<SideFile> side_files(const NodeConfig& config, const PodFacts& facts);

// Whether a mounted file is the operator's to edit: no credential of the node's, and not generated anew by each pass.
[[nodiscard]] bool is_operator_file(const Layout& layout, const std::vector<SideFile>& generated, const fs::path& path);

}  // namespace podstage
