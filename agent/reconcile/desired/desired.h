#pragma once

#include "images/registry/registries.h"
#include "node/pki/credentials.h"
#include "node/pods/pods.h"
#include "reconcile/inputs/inputs.h"

namespace podstage {

// The node as it should be. Computing one writes nothing; plan, status and apply all start from it.
struct DesiredNode {
  NodeSpec spec;
  NodeConfig config;
  Registries registries;
  CredentialPlan credentials;
  StaticPods pods;
  std::vector<Error> warnings;
};

// From the operator's files.
[[nodiscard]] Result<DesiredNode> desire(const Inputs& inputs);
// From a generation, with today's certificates.
[[nodiscard]] Result<DesiredNode> desire(const Root& root, const NodeSpec& spec);

// containerd's configuration depends on its binary, so this is repeated once the runtime is unpacked.
[[nodiscard]] Result<> render_daemons(const Inputs& inputs, DesiredNode& node);

}  // namespace podstage
