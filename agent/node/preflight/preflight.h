#pragma once

#include <cstdint>

#include "base/root.h"

namespace podstage {

struct NodeConfig;

struct PortUse {
  std::uint16_t port = 0;
  std::string component;
};

struct PreflightInputs {
  bool owns_folder = false;    // podstage has begun to apply here before.
  std::vector<PortUse> ports;  // Of the pods and the kubelet. containerd's is added.
};

// Every reason not to own this node, each with its remedy; none means go ahead. Read-only.
[[nodiscard]] Result<std::vector<Error>> preflight(const Root& root, const NodeConfig& config,
                                                   const PreflightInputs& inputs);

}  // namespace podstage
