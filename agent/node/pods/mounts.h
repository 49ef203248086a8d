#pragma once

#include "node/pods/pod_table.h"
#include "node/pods/pods.h"

namespace podstage {

struct Mount {
  std::string name;
  std::string source;
  std::string destination;
  std::string type;
  bool read_only = false;
};

// The files that a pod's arguments and kubeconfig name, whether or not they exist; sorted by bytes.
[[nodiscard]] Strings named_files(const NodeConfig& config, const PodRow& row, const Arguments& arguments,
                                  const PodFacts& facts);

// In RKE2's order: dirN, fileN, extra-mount-N. `facts.files` must hold the side files too.
[[nodiscard]] std::vector<Mount> pod_mounts(const NodeConfig& config, Component component, const Arguments& arguments,
                                            const PodFacts& facts);

}  // namespace podstage
