#pragma once

#include <nlohmann/json_fwd.hpp>

#include "config/host/node_config.h"
#include "config/settings/merged_config.h"
#include "node/daemons/daemon.h"
#include "node/pods/pods.h"

namespace podstage {

// Enough to build the node again without the operator's files. Manifests are rendered anew from it, because they
// depend on certificates, which a generation never holds.
struct NodeSpec {
  MergedConfig merged;  // Without tokens.
  Release release;
  std::string release_source;
  HostFacts host;
  Environment proxies;
  std::vector<Daemon> daemons;  // In starting order.
  // The operator's files that the pods mount. Generations from before podstage saved copies of them have no record.
  std::optional<FileDigests> mounted_files;

  [[nodiscard]] NodeConfig config() const;
  // Null if the node runs no daemon of that name.
  [[nodiscard]] const Daemon* daemon(std::string_view name) const;
  // Equal for specs that give the same node, wherever their values were written. Mounted files are left out.
  [[nodiscard]] std::string settings_fingerprint() const;
  // With the mounted files.
  [[nodiscard]] std::string fingerprint() const;
  // Mounted files count only if both have a record of them.
  [[nodiscard]] bool gives_same_node(const NodeSpec& other) const;
  // The mounted files, and those that the daemons read.
  [[nodiscard]] FileDigests operator_files() const;
};

// One applied change.
struct Generation {
  int number = 0;
  std::string time;  // RFC 3339.
  std::string reason;
  NodeSpec spec;
};

void to_json(nlohmann::json& json, const Generation& generation);
void from_json(const nlohmann::json& json, Generation& generation);

}  // namespace podstage
