#pragma once

#include "reconcile/desired/facts.h"

namespace podstage {

// The node as it should be. plan, status and apply all start from it.
struct DesiredNode {
  NodeSpec spec;
  NodeConfig config;  // With the secrets, which the spec lacks.
  Registries registries;
  CredentialPlan credentials;
  StaticPods pods;
  std::vector<Error> warnings;
};

// Neither does any I/O.
[[nodiscard]] Result<DesiredNode> desire(const Inputs& inputs, const NodeFacts& facts);
[[nodiscard]] DesiredNode desire(NodeSpec spec, const NodeFacts& facts);

}  // namespace podstage
