#pragma once

#include "pki/credentials.h"
#include "pods/pods.h"
#include "reconcile/inputs.h"
#include "registry/registries.h"

namespace podstage {

// The node as it should be. Computing one writes nothing; plan, status and apply all start from it.
struct DesiredNode {
  Recipe recipe;
  NodeConfig config;
  Registries registries;
  CredentialPlan credentials;
  StaticPods pods;
  std::vector<Error> warnings;
};

// From the operator's files.
[[nodiscard]] Result<DesiredNode> desire(const Inputs& inputs);
// From a generation, with today's certificates.
[[nodiscard]] Result<DesiredNode> desire(const Root& root, const Recipe& recipe);

// containerd's configuration depends on its binary, so this is repeated once the runtime is unpacked.
[[nodiscard]] Result<> render_daemons(const Inputs& inputs, DesiredNode& node);

}  // namespace podstage
